//! Splits the text of a table into rows and fields, with the delimiter that it uses.

use std::cmp::Reverse;

use csv::{ReaderBuilder, StringRecord};

use super::number::{is_missing, is_number};

/// In order of preference. A comma and a space come last, because numbers can contain them.
const DELIMITERS: [u8; 5] = *b"\t;|, ";
/// How many rows the choice of the delimiter considers.
const SAMPLE_ROWS: usize = 200;

#[derive(Clone, Copy)]
pub struct Records<'a> {
    text: &'a str,
    pub delimiter: u8,
}

pub struct Row<'a> {
    record: StringRecord,
    records: Records<'a>,
}

impl<'a> Records<'a> {
    /// Takes the delimiter from Excel's `sep=` line, or else the one that splits the most rows into numbers.
    pub fn detect_delimiter(text: &'a str) -> Self {
        if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, b'\r' | b'\n', ..] = *text.as_bytes()
        {
            return Self { text, delimiter };
        }
        let count_numeric_rows = |records: &Self| {
            let rows = records.iter_rows().take(SAMPLE_ROWS);
            let min_numbers = if records.delimiter == b' ' { 2 } else { 1 };
            let count_numbers = |row: &Row| row.iter_fields().filter(|it| is_number(it)).count();
            rows.filter(|row| row.count_fields() > 1 && count_numbers(row) >= min_numbers).count()
        };
        let scores =
            DELIMITERS.map(|delimiter| Self { text, delimiter }).map(|it| (count_numeric_rows(&it), it));
        let best =
            scores.into_iter().filter(|(score, _)| *score > 0).min_by_key(|(score, _)| Reverse(*score));
        best.map_or(Self { text, delimiter: b',' }, |(_, records)| records)
    }

    /// Returns the same text as a single column.
    pub fn join_fields(self) -> Self {
        Self { delimiter: b'\t', ..self }
    }

    /// Returns the first row that consists of delimiters alone.
    pub fn find_delimiter_row(self) -> Option<Row<'a>> {
        self.iter_all_rows().find(|row| row.count_fields() > 1 && row.count_used_fields() == 0)
    }

    fn iter_all_rows(self) -> impl Iterator<Item = Row<'a>> {
        let reader = ReaderBuilder::new()
            .delimiter(self.delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(self.text.as_bytes());
        // The text is in memory and the delimiter is ASCII, so there is no I/O or UTF-8 error.
        reader.into_records().flatten().map(move |record| Row { record, records: self })
    }

    /// Skips the rows whose fields are all empty, except a lone `""`, which pandas writes for a missing value.
    pub fn iter_rows(self) -> impl Iterator<Item = Row<'a>> {
        self.iter_all_rows().filter(|row| row.count_used_fields() > 0 || row.record == [""][..])
    }
}

impl Row<'_> {
    /// Returns the fields without surrounding white space. A run of spaces is one delimiter.
    pub fn iter_fields(&self) -> impl Iterator<Item = &str> {
        let is_space_delimited = self.records.delimiter == b' ';
        self.record.iter().map(str::trim).filter(move |field| !(is_space_delimited && field.is_empty()))
    }

    pub fn count_fields(&self) -> usize {
        self.iter_fields().count()
    }

    /// Counts the fields up to the last that is not empty.
    pub fn count_used_fields(&self) -> usize {
        let used_fields = self.iter_fields().enumerate().filter(|(_, field)| !field.is_empty());
        used_fields.last().map_or(0, |(index, _)| index + 1)
    }

    /// Counts the fields before the first that is not empty.
    pub fn count_leading_empty_fields(&self) -> usize {
        self.iter_fields().take_while(|field| field.is_empty()).count()
    }

    /// Returns whether a field is neither a number nor a missing value.
    pub fn has_text(&self) -> bool {
        self.iter_fields().any(|field| !is_number(field) && !is_missing(field))
    }

    /// Returns whether it starts with `#` and a space, or is a `#` line with no delimiter.
    pub fn is_comment(&self) -> bool {
        let first = self.iter_fields().next().unwrap_or_default();
        first.starts_with("# ") || first == "#" && self.records.delimiter == b' '
    }

    /// Returns its line number in the file, for messages. It takes a pass over the text.
    pub fn find_line_number(&self) -> usize {
        let text = self.records.text.as_bytes();
        // The position of a record is before any empty lines that precede it.
        let position = self.record.position().map_or(0, |position| position.byte() as usize);
        let start = position + text[position..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let count_bytes = |value| text[..start].iter().filter(|&&byte| byte == value).count();
        1 + count_bytes(b'\n').max(count_bytes(b'\r'))
    }
}
