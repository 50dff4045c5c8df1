//! What the tests need of a page of Markdown.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::root;

pub struct Page {
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// The line and the target of each link and image.
    pub links: Vec<(usize, String)>,
    pub headings: Vec<String>,
}

#[derive(Clone)]
pub struct Block {
    pub line: usize,
    /// What follows the opening fence.
    pub kind: String,
    /// The two halves of each `<!-- NAME: VALUE -->` on the lines above.
    pub marks: Vec<(String, String)>,
    pub code: String,
}

impl Page {
    pub fn read(path: &Path) -> Self {
        Self::parse(path, &std::fs::read_to_string(path).unwrap())
    }

    pub fn parse(path: &Path, source: &str) -> Self {
        let mut page =
            Self { path: path.into(), blocks: Vec::new(), links: Vec::new(), headings: Vec::new() };
        let (mut text, mut kind) = (String::new(), String::new());
        for (event, span) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            let before = &source[..span.start];
            let line = before.matches('\n').count() + 1;
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push((line, dest_url.into_string()));
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    (text, kind) = (String::new(), info.into_string());
                }
                Event::Start(Tag::Heading { .. } | Tag::CodeBlock(_)) => (text, kind) = Default::default(),
                Event::Text(more) | Event::Code(more) => text += &more,
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::End(TagEnd::CodeBlock) => {
                    let marks = before.trim_end().lines().rev().map_while(mark).collect();
                    page.blocks.push(Block { line, kind: kind.clone(), marks, code: text.clone() });
                }
                _ => {}
            }
        }
        page
    }

    pub fn location(&self, line: usize) -> String {
        format!("{}:{line}", self.path.strip_prefix(root()).unwrap().display())
    }
}

fn mark(line: &str) -> Option<(String, String)> {
    let comment = line.trim().strip_prefix("<!--")?.strip_suffix("-->")?;
    let (name, value) = comment.split_once(':')?;
    Some((name.trim().into(), value.trim().into()))
}
