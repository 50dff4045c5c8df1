//! Finds the header and the data of a table, below any title rows.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::number::{is_missing, is_number};
use super::records::{Records, Row};

/// The fields that hold the requested values.
pub struct Layout {
    /// The rows above the data.
    pub skipped_row_count: usize,
    pub columns: Range<usize>,
    /// How many fields the header has, if there is one. The values are then one column.
    pub header_field_count: Option<usize>,
}

/// Returns the names in a header row. NumPy starts the row with `#`.
fn list_names<'r>(row: &'r Row) -> Vec<&'r str> {
    let mut names = Vec::from_iter(row.iter_fields());
    match names.first() {
        Some(&"#") if row.is_comment() => drop(names.remove(0)),
        Some(first) => names[0] = first.strip_prefix("# ").unwrap_or(first),
        None => {}
    }
    names
}

fn has_number(row: &Row) -> bool {
    !row.is_comment() && row.iter_fields().any(is_number)
}

fn select_column(header: &Row, header_index: usize, column: usize) -> Layout {
    let header_field_count = Some(list_names(header).len());
    Layout { skipped_row_count: header_index + 1, columns: column..column + 1, header_field_count }
}

/// Returns the index of the first row of data, that row, and the one above it. A row that has a number is a
/// title if it also has text and is narrower than a following row, as `Year,2024` is above a wider table.
fn find_first_data_row(records: Records<'_>) -> Result<(usize, Row<'_>, Option<Row<'_>>)> {
    let mut rows = records.iter_rows().enumerate().peekable();
    let mut previous: Option<Row> = None;
    while let Some((index, row)) = rows.next() {
        let is_narrower = rows.peek().is_some_and(|(_, next)| row.count_fields() < next.count_fields());
        let is_all_missing = row.count_used_fields() > 0 && row.iter_fields().all(is_missing);
        if has_number(&row) && !(row.has_text() && is_narrower) || is_all_missing {
            return Ok((index, row, previous));
        }
        previous = Some(row);
    }
    bail!("it has no numbers; write plain ones, without units or currency signs")
}

/// Treats a comma as a decimal mark if the table has one name above rows of one or two fields, some of them one.
/// Spreadsheets save a single column with decimal commas so.
pub fn resolve_single_column<'a>(records: Records<'a>, key: Option<&str>) -> Result<Records<'a>> {
    let (index, row, above) = find_first_data_row(records)?;
    let Some(above) = above.filter(|above| records.delimiter == b',' && above.count_fields() == 1) else {
        return Ok(records);
    };
    let joined = records.join_fields();
    let count_fields = || records.iter_rows().skip(index).map(|row| row.count_fields());
    if count_fields().all(|count| count == 1) || joined.iter_rows().skip(index).any(|row| row.has_text()) {
        return Ok(records);
    }
    ensure!(
        key.is_some() || count_fields().any(|count| count == 1),
        "line {}: {:?} may be two values or one with a decimal comma; remove line {} for two, or add `:{}` for one",
        row.find_line_number(),
        Vec::from_iter(row.iter_fields()).join(","),
        above.find_line_number(),
        list_names(&above).concat()
    );
    Ok(joined)
}

/// Finds the column called `key`.
pub fn find_named_column(records: Records, key: &str) -> Result<Layout> {
    let mut header = None;
    for (index, row) in records.iter_rows().enumerate() {
        // A title may equal the name, so the search goes on down to the data.
        if header.is_some() && has_number(&row) {
            break;
        }
        let is_data = index > 0 && !row.has_text();
        if !is_data && list_names(&row).iter().any(|name| name.to_lowercase() == key.to_lowercase()) {
            header = Some((index, row));
        }
    }
    let Some((index, header)) = header else {
        let (_, _, above) = find_first_data_row(records)?;
        let above =
            above.with_context(|| format!("it has no header row, so no column `{key}`; remove `:{key}`"))?;
        bail!("it has no column `{key}`; it has: {}", list_names(&above).join(", "))
    };
    let names = list_names(&header);
    let is_exact = names.contains(&key);
    let is_match = |&column: &usize| {
        if is_exact { names[column] == key } else { names[column].to_lowercase() == key.to_lowercase() }
    };
    match Vec::from_iter((0..names.len()).filter(is_match))[..] {
        [column] => Ok(select_column(&header, index, column)),
        _ => bail!("line {}: several columns are called `{key}`; rename one", header.find_line_number()),
    }
}

/// Finds the only numeric column below a header, or else a whole grid.
pub fn find_unnamed_values(records: Records) -> Result<Layout> {
    let (index, first_row, above) = find_first_data_row(records)?;
    let mut columns = first_row.count_leading_empty_fields()..first_row.count_used_fields();
    let mut is_numeric = Vec::new();
    for row in records.iter_rows().skip(index).filter(|row| !row.is_comment()) {
        columns.start = columns.start.min(row.count_leading_empty_fields());
        columns.end = columns.end.max(row.count_used_fields());
        is_numeric.resize(columns.end, false);
        for (has_number, field) in is_numeric.iter_mut().zip(row.iter_fields()) {
            *has_number = *has_number || is_number(field);
        }
    }
    let grid = Layout { skipped_row_count: index, columns, header_field_count: None };
    // By default pandas writes the numbers of the columns above an array, and those of the rows beside it.
    let mut labels = first_row.iter_fields();
    let has_index = labels.next() == Some("") && grid.columns.start == 0;
    if has_index && labels.zip(0..).all(|(label, column)| label.parse() == Ok(column)) {
        return Ok(Layout { skipped_row_count: index + 1, columns: 1..grid.columns.end, ..grid });
    }
    let Some(above) = above else { return Ok(grid) };
    let names = list_names(&above);
    let is_named = |&column: &usize| names.get(column).is_some_and(|name| !name.is_empty());
    // A header names every column, except perhaps one of row labels. Anything else above the data is a title.
    let is_header =
        grid.columns.clone().skip(1).all(|column| is_named(&column)) && is_named(&(grid.columns.end - 1));
    if !is_header || above.is_comment() && names.len() != grid.columns.end {
        return Ok(grid);
    }
    let candidates = Vec::from_iter(grid.columns.filter(is_named).filter(|&column| is_numeric[column]));
    match candidates[..] {
        [column] => Ok(select_column(&above, index - 1, column)),
        _ => bail!(
            "it has several columns: {}; choose one with FILE:KEY, or remove the header in line {} to read a grid",
            Vec::from_iter(names.into_iter().filter(|name| !name.is_empty())).join(", "),
            above.find_line_number()
        ),
    }
}
