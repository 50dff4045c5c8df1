//! Numbers as spreadsheets write them: with a decimal point or a decimal comma, and with or without digit groups.

use std::borrow::Cow;

/// The fields that stand for no data.
const MISSING: [&str; 6] = ["", "NA", "N/A", "#N/A", "NaN", "null"];
/// Characters that separate digit groups, and never the fraction.
const GROUP_SEPARATORS: [char; 5] = [' ', '\u{A0}', '\u{202F}', '\'', '’'];

/// The character before a fraction.
#[derive(Clone, Copy, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

pub fn is_missing(field: &str) -> bool {
    MISSING.iter().any(|marker| marker.eq_ignore_ascii_case(field))
}

/// Returns whether `field` is a number under either decimal mark.
pub fn is_number(field: &str) -> bool {
    DecimalMark::Point.parse_number(field).is_some() || DecimalMark::Comma.parse_number(field).is_some()
}

/// Removes the separators from an `integer` part such as `-1,234`, if they divide it into groups of three digits.
fn remove_groups(integer: &str, separator: char) -> Option<String> {
    let digits = integer.strip_prefix(['-', '+']).unwrap_or(integer);
    let mut groups = digits.split(separator);
    let is_valid =
        groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
            && groups.all(|group| group.len() == 3)
            && digits.chars().all(|character| character.is_ascii_digit() || character == separator);
    is_valid.then(|| integer.replace(separator, ""))
}

impl DecimalMark {
    pub fn parse_number(self, field: &str) -> Option<f64> {
        let (mark, other_mark) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        if (self == Self::Point || !field.contains('.'))
            && let Ok(number) = field.parse()
        {
            return Some(number);
        }
        let field =
            if field.contains('−') { field.replace('−', "-").into() } else { Cow::Borrowed(field) };
        let (integer, fraction) = field.split_once(mark).map_or((&*field, None), |(a, b)| (a, Some(b)));
        let integer = match integer.chars().find(|it| *it == other_mark || GROUP_SEPARATORS.contains(it)) {
            Some(separator) => remove_groups(integer, separator)?,
            None => integer.into(),
        };
        match fraction {
            // A comma at either end is a delimiter.
            Some(fraction) if self == Self::Comma && (fraction.is_empty() || integer.is_empty()) => None,
            Some(fraction) => format!("{integer}.{fraction}").parse().ok(),
            None => integer.parse().ok(),
        }
    }

    /// Returns the only mark under which `field` is a number.
    pub fn infer(field: &str) -> Option<Self> {
        if !field.contains(['.', ',']) {
            return None;
        }
        match (Self::Point.parse_number(field), Self::Comma.parse_number(field)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}
