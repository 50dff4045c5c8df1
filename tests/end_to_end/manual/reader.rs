//! Someone who follows a page from the top, in a directory that looks like the checkout.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::process::Command;

use super::attempt::{Attempt, Followed, ensure};
use super::needs;
use super::page::{Block, Page};
use crate::support::{Outcome, Scratch, built, root, skipped};

/// What the pages' commands use of the checkout. It is copied, so that none of them can change it.
const CHECKOUT: [&str; 4] = ["docs/examples", "crates/conformance/kernels", "crates/core/include", "tests/c"];

pub struct Reader<'p> {
    page: &'p Page,
    scratch: Scratch,
}

impl<'p> Reader<'p> {
    pub fn new(page: &'p Page) -> Self {
        let scratch = Scratch::new();
        for directory in CHECKOUT {
            std::fs::create_dir_all(scratch.path(directory)).unwrap();
            Command::new("cp")
                .arg("-R")
                .arg(root().join(directory).join("."))
                .arg(scratch.path(directory))
                .stdout_text();
        }
        let photo =
            image::RgbImage::from_fn(96, 64, |x, y| [2 * x, 3 * y, x ^ y].map(|level| level as u8).into());
        photo.save(scratch.path("photo.png")).unwrap();
        image::imageops::grayscale(&photo).save(scratch.path("grey.png")).unwrap();
        scratch.write_encoder();
        scratch.write_manifest(vec![0; 100]);
        let skeleton = format!("{DLL_PREFIX}skeleton{DLL_SUFFIX}");
        scratch.link(&format!("target/release/{skeleton}"), &built(&skeleton));
        Self { page, scratch }
    }

    pub fn follow(&self, block: &Block) -> Followed {
        let (location, mut changed) = (self.page.location(block.line), block.clone());
        let skip = |why: &str| self.check(block).map(|()| skipped(&format!("{location}: {why}")));
        let read =
            |path| std::fs::read_to_string(root().join(path)).map_err(|error| format!("{path}: {error}"));
        // What an earlier block needed is not this one's.
        let _ = std::fs::remove_dir_all(self.scratch.path("bin"));
        for (mark, value) in &block.marks {
            match mark.as_str() {
                "file" => self.scratch.write(value, &block.code),
                "needs" if needs::provide(value, &self.scratch, &mut Command::new("true")) => {}
                "needs" => return skip(&format!("it needs {value}")),
                "with" => {
                    let change = value.split_once(" =>").filter(|(old, _)| block.code.contains(old));
                    let (old, new) = change.ok_or(format!("`{value}` changes nothing"))?;
                    changed.code = changed.code.replace(old, new.trim());
                }
                "builds" if std::env::var_os("HALOGRID_TEST_BUILDS").is_some() => {}
                "builds" => return skip("it builds the project; set HALOGRID_TEST_BUILDS"),
                "from" => {
                    return ensure(read(value)?.contains(&block.code), || {
                        format!("the block is not in {value}")
                    });
                }
                "tested by" => {
                    let name = self.page.path.file_name().unwrap().to_str().unwrap();
                    return ensure(read(value)?.contains(name), || format!("{value} does not name {name}"));
                }
                _ => return Err(format!("`{mark}` is no mark")),
            }
        }
        Attempt { scratch: &self.scratch, marks: &block.marks }.run(&changed)
    }

    /// Returns what can be told of a block without running it.
    fn check(&self, Block { kind, code, .. }: &Block) -> Followed {
        let attempt = Attempt { scratch: &self.scratch, marks: &[] };
        if kind == "rust" {
            return attempt.doctest("rust,no_run", code);
        }
        let joined = code.replace("\\\n", "");
        let mut commands =
            joined.lines().filter_map(|line| line.trim_start_matches("$ ").strip_prefix("halogrid "));
        commands.try_for_each(|arguments| {
            // Arguments are parsed in order, so a wrong one is rejected before the help is printed.
            let arguments = arguments.split(['#', '|', '>', '&', ';']).next().unwrap();
            attempt.shell(&format!("halogrid {arguments} --help")).map(drop)
        })
    }
}
