//! Delimited text: a whole grid, or one named column as a row. Empty fields are nodata.

mod layout;
mod number;
mod records;

use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use halogrid_core::Size;

use self::layout::Layout;
use self::number::{DecimalMark, is_missing, is_number};
use self::records::{Records, Row};
use crate::source::{decode_text, ensure_bufferable};
use crate::{Metadata, Nodata, Raster, Source};

/// The labels of rows that spreadsheets add below data.
const SUMMARY_LABELS: [&str; 7] = ["total", "totals", "grand total", "subtotal", "sum", "mean", "average"];

/// Returns whether `path` has the extension of a table, or none, as a pipe has.
pub fn has_extension(path: &Path) -> bool {
    path.extension()
        .is_none_or(|it| ["csv", "tsv", "txt", "dat"].iter().any(|name| it.eq_ignore_ascii_case(name)))
}

pub fn open(source: &Source, key: Option<&str>) -> Result<Raster> {
    ensure_bufferable(source.byte_count())?;
    let text = io::read_to_string(decode_text(source.clone()))?;
    let is_text = !text.contains('\0');
    ensure!(is_text, "it is neither text nor a known binary format; save a table as CSV in UTF-8");
    let text = text.trim_end_matches('\u{1A}');
    let records = layout::resolve_single_column(Records::detect_delimiter(text), key)?;
    let layout = match key {
        Some(key) => layout::find_named_column(records, key.trim())?,
        None => layout::find_unnamed_values(records)?,
    };
    let values = parse_values(records, &layout)?;
    ensure!(!values.is_empty(), "it has no rows below its header");
    if layout.header_field_count.is_none() {
        check_empty_margins(records, &layout)?;
    }
    let nx = if layout.header_field_count.is_some() { values.len() } else { layout.columns.len() };
    let size = Size::new(nx, values.len() / nx);
    let metadata = Metadata { nodata: Nodata::from_values([f64::NAN]), ..Metadata::new(size) };
    Raster::from_samples(metadata, values)
}

fn iter_data_rows<'a>(records: Records<'a>, layout: &Layout) -> impl Iterator<Item = Row<'a>> {
    records.iter_rows().skip(layout.skipped_row_count).filter(|row| !row.is_comment())
}

fn iter_selected_fields<'r>(row: &'r Row, layout: &Layout) -> impl Iterator<Item = &'r str> {
    row.iter_fields().take(layout.columns.end).skip(layout.columns.start)
}

/// Returns the decimal mark of the first number that can have only one: among the selected fields, or else among all.
fn infer_decimal_mark(records: Records, layout: &Layout) -> Option<DecimalMark> {
    let iter_rows = || iter_data_rows(records, layout);
    iter_rows()
        .find_map(|row| iter_selected_fields(&row, layout).find_map(DecimalMark::infer))
        .or_else(|| iter_rows().find_map(|row| row.iter_fields().find_map(DecimalMark::infer)))
}

fn check_row(row: &Row, layout: &Layout) -> Result<()> {
    let (field_count, expected_count) =
        (row.count_fields(), layout.header_field_count.unwrap_or(layout.columns.end));
    ensure!(
        field_count >= layout.columns.end && row.count_used_fields() <= expected_count,
        "it has {field_count} fields, and the table has {expected_count} columns; \
         give each row the same fields, and quote any that holds the delimiter"
    );
    let label = row.iter_fields().find(|field| !field.is_empty()).unwrap_or_default();
    let is_data =
        !SUMMARY_LABELS.iter().any(|summary| summary.eq_ignore_ascii_case(label.trim_end_matches(':')));
    ensure!(is_data, "the row {label:?} is a summary, not data; remove it");
    Ok(())
}

/// Rejects a grid with empty cells if it also has a whole empty row or outer column. That may be padding, or nodata
/// whose removal would shift the other cells.
fn check_empty_margins(records: Records, layout: &Layout) -> Result<()> {
    let iter_rows = || iter_data_rows(records, layout);
    if !iter_rows().any(|row| iter_selected_fields(&row, layout).any(str::is_empty)) {
        return Ok(());
    }
    let has_empty_margin = |row: &Row| {
        row.count_fields() > layout.columns.end
            || layout.columns.start > 0 && row.count_leading_empty_fields() > 0
    };
    match records.find_delimiter_row().or_else(|| iter_rows().find(has_empty_margin)) {
        Some(row) => bail!(
            "line {}: an empty row or outer column may be padding, or nodata as the grid's other empty fields are; \
             remove the padding, or write NaN for nodata",
            row.find_line_number()
        ),
        None => Ok(()),
    }
}

/// `mark` is `None` if no number in the table shows it. A number such as `1.234` then has the mark that is usual with
/// `delimiter`, and is ambiguous if it has the other.
fn parse_field(field: &str, mark: Option<DecimalMark>, delimiter: u8) -> Result<f64> {
    if is_missing(field) {
        return Ok(f64::NAN);
    }
    let (usual_mark, other_mark) =
        if delimiter == b';' { (DecimalMark::Comma, '.') } else { (DecimalMark::Point, ',') };
    match mark.unwrap_or(usual_mark).parse_number(field) {
        Some(_) if mark.is_none() && field.contains(other_mark) => bail!(
            "{field:?} is ambiguous, as `{other_mark}` may mark decimals or thousands; \
             save the table without thousands separators, and with commas between fields and decimal points"
        ),
        Some(value) => Ok(value),
        None if is_number(field) => {
            bail!("{field:?} has another decimal mark than the numbers before it; use one mark throughout")
        }
        None => bail!("{field:?} is not a number; write a plain one, or leave the field empty for nodata"),
    }
}

fn parse_values(records: Records, layout: &Layout) -> Result<Vec<f64>> {
    let (mark, mut values) = (infer_decimal_mark(records, layout), Vec::new());
    for row in iter_data_rows(records, layout) {
        check_row(&row, layout).with_context(|| format!("line {}", row.find_line_number()))?;
        values.try_reserve(layout.columns.len()).context("out of memory; use .npy, which is streamed")?;
        for (field, column) in iter_selected_fields(&row, layout).zip(layout.columns.start + 1..) {
            let value = parse_field(field, mark, records.delimiter);
            values.push(value.with_context(|| format!("line {}, column {column}", row.find_line_number()))?);
        }
    }
    Ok(values)
}
