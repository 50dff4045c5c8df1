//! A cursor over the tokens, with the errors that every rule of the grammar shares.

use super::lexer::{Kind, Token, tokenize};
use super::syntax::{Name, Span};
use crate::builder::BuildResult;
use crate::{Diagnostic, limits};

pub(super) const KEYWORDS: [&str; 15] = [
    "const", "param", "input", "table", "state", "output", "var", "fn", "let", "repeat", "until", "if",
    "else", "boundary", "in",
];
const RESERVED: [&str; 8] = ["true", "false", "x", "y", "nx", "ny", "step", "pi"];

pub(super) struct Tokens<'s> {
    source: &'s str,
    tokens: Vec<Token<'s>>,
    next: usize,
    depth: usize,
}

impl<'s> Tokens<'s> {
    pub fn new(source: &'s str) -> BuildResult<Self> {
        Ok(Self { source, tokens: tokenize(source)?, next: 0, depth: 0 })
    }

    pub fn peek(&self) -> Token<'s> {
        self.peek_at(0)
    }

    pub fn peek_at(&self, count: usize) -> Token<'s> {
        self.tokens[(self.next + count).min(self.tokens.len() - 1)]
    }

    pub fn advance(&mut self) -> Token<'s> {
        self.next += 1;
        self.tokens[(self.next - 1).min(self.tokens.len() - 1)]
    }

    /// Returns the span from `first` to the end of the last token taken.
    pub fn span_from(&self, first: Span) -> Span {
        first.to(self.tokens[self.next - 1].span)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().text == text;
        self.next += usize::from(found);
        found
    }

    pub fn skip_newline(&mut self) {
        self.next += usize::from(self.peek().kind == Kind::Newline);
    }

    pub fn expect(&mut self, text: &str, help: &str) -> BuildResult<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected_error(&format!("`{text}`"), help)) }
    }

    pub fn error(&self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        span.error(self.source, message, help)
    }

    /// Returns the error for a next token that does not match `description`.
    pub fn expected_error(&self, description: &str, help: &str) -> Diagnostic {
        let token = self.peek();
        let found = match token.kind {
            Kind::Newline => "the end of the line".into(),
            Kind::End => "the end of the program".into(),
            _ => format!("`{}`", token.text),
        };
        self.error(token.span, format!("expected {description}, found {found}"), help)
    }

    /// Parses a name that is being defined or assigned.
    pub fn parse_name(&mut self) -> BuildResult<Name<'s>> {
        let Token { kind, text, span } = self.peek();
        if kind != Kind::Word {
            return Err(self.expected_error("a name", "a name starts with a letter or `_`"));
        }
        if KEYWORDS.contains(&text) || RESERVED.contains(&text) {
            return Err(self.error(span, format!("`{text}` is reserved"), "choose another name"));
        }
        self.advance();
        Ok(Name { text, span })
    }

    /// Parses something one level deeper.
    pub fn parse_nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> BuildResult<T>) -> BuildResult<T> {
        if self.depth == limits::NESTING {
            return Err(self.peek().span.annotate(nesting_error(), self.source));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Parses comma-separated items, up to and including `close`.
    pub fn parse_list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> BuildResult<T>,
    ) -> BuildResult<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.parse_nested(&mut item)?);
            if !self.eat(",") && self.peek().text != close {
                return Err(self
                    .expected_error(&format!("`,` or `{close}`"), "an operator or a comma may be missing"));
            }
        }
        Ok(items)
    }
}

pub(super) fn nesting_error() -> Diagnostic {
    let message = "the program is past the limit of 256 levels of nesting";
    Diagnostic::new(message, "name the inner parts with `let`")
}
