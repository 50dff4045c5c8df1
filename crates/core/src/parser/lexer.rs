//! Splits source text into tokens, and decides which line ends end a statement.

use super::suggestions::suggest_replacement;
use super::syntax::Span;
use crate::builder::BuildResult;
use crate::{Diagnostic, Number};

/// Longer symbols come first, so that the first match is the longest.
const SYMBOLS: [&str; 33] = [
    "..=", "..", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "&", "|",
    "^", "!", "<", ">", "=", ",", ":", "(", ")", "[", "]", "{", "}", ";", ".",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A name or a keyword.
    Word,
    Symbol,
    Number(Number),
    Newline,
    End,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub span: Span,
}

pub(super) fn tokenize(source: &str) -> BuildResult<Vec<Token<'_>>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut open: Vec<Token> = Vec::new();
    let (mut start, mut line) = (0, 1);
    while let Some(first) = source[start..].chars().next() {
        let rest = &source[start..];
        let (kind, length) =
            scan(rest, first).map_err(|error| error.at(source, start..start + first.len_utf8(), line))?;
        let (text, span) = (&rest[..length], Span { start, end: start + length, line });
        start += length;
        let Some(kind) = kind else { continue };
        let token = Token { kind, text, span };
        match text {
            "(" | "[" | "{" => open.push(token),
            ")" | "]" | "}" => match_bracket(open.pop(), token, source)?,
            "else" => drop(tokens.pop_if(|last| last.kind == Kind::Newline)),
            _ => {}
        }
        if kind == Kind::Newline {
            line += 1;
            let bracketed = open.last().is_some_and(|bracket| bracket.text != "{");
            if bracketed || tokens.last().is_none_or(continues_line) {
                continue;
            }
        }
        tokens.push(token);
    }
    if let Some(bracket) = open.last() {
        return Err(unclosed_error(*bracket, source));
    }
    let last = tokens.iter().rfind(|token| token.kind != Kind::Newline);
    let (end, line) = last.map_or((0, 1), |token| (token.span.end, token.span.line));
    tokens.push(Token { kind: Kind::End, text: "", span: Span { start: end, end, line } });
    Ok(tokens)
}

fn continues_line(last: &Token) -> bool {
    last.kind == Kind::Newline
        || last.text == "else"
        || (last.kind == Kind::Symbol && !")]}".contains(last.text))
}

fn unclosed_error(bracket: Token, source: &str) -> Diagnostic {
    bracket.span.error(source, format!("this `{}` is never closed", bracket.text), "add the closing bracket")
}

fn match_bracket(opener: Option<Token>, closer: Token, source: &str) -> BuildResult<()> {
    match opener {
        Some(opener) if matches!((opener.text, closer.text), ("(", ")") | ("[", "]") | ("{", "}")) => Ok(()),
        Some(opener) => Err(unclosed_error(opener, source)),
        None => {
            let message = format!("this `{}` closes nothing", closer.text);
            Err(closer.span.error(source, message, "remove it, or add the opening bracket"))
        }
    }
}

/// Returns the kind and length of what `rest` begins with. Spaces and comments have no kind.
fn scan(rest: &str, first: char) -> BuildResult<(Option<Kind>, usize)> {
    let until = |stops: fn(char) -> bool| rest.find(stops).unwrap_or(rest.len());
    let starts_number =
        first.is_ascii_digit() || (first == '.' && rest[1..].starts_with(|c: char| c.is_ascii_digit()));
    Ok(match first {
        '\r' if rest.starts_with("\r\n") => (Some(Kind::Newline), 2),
        '\n' | '\r' => (Some(Kind::Newline), 1),
        '#' => (None, until(|c| c == '\n' || c == '\r')),
        _ if first.is_whitespace() => (None, first.len_utf8()),
        _ if starts_number => {
            let text = &rest[..number_length(rest.as_bytes())];
            let help = "write numbers as 1, 1.5, 1e-3, 0xFF or 1_000, and a product as `2 * a`";
            let number =
                text.parse().map_err(|error: crate::Error| Diagnostic::new(error.to_string(), help))?;
            (Some(Kind::Number(number)), text.len())
        }
        _ if first.is_alphabetic() || first == '_' => {
            (Some(Kind::Word), until(|c| !c.is_alphanumeric() && c != '_'))
        }
        _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => (Some(Kind::Symbol), symbol.len()),
            None => {
                let message =
                    format!("the character {first:?} (U+{:04X}) is not part of the language", first as u32);
                return Err(Diagnostic::new(message, suggest_replacement(first)));
            }
        },
    })
}

fn number_length(text: &[u8]) -> usize {
    let decimal = !matches!(text, [b'0', b'x' | b'X', ..]);
    let continues = |index: usize| match text[index] {
        b'.' => text.get(index + 1) != Some(&b'.'),
        b'+' | b'-' => decimal && matches!(text[index - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    (1..text.len()).find(|&index| !continues(index)).unwrap_or(text.len())
}
