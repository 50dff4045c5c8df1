//! The README and the pages of `docs`: every code block runs, and every link leads
//! somewhere. `docs/writing-docs.md` lists the kinds of block and their marks.

mod attempt;
mod links;
mod needs;
mod page;
mod reader;
mod transcript;

use page::Page;
use reader::Reader;

use crate::support::root;

/// Returns all of them, or the one whose file `HALOGRID_TEST_PAGE` names.
fn pages() -> Vec<Page> {
    let mut paths =
        Vec::from_iter(root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.push(root().join("README.md"));
    paths.sort();
    if let Some(name) = std::env::var_os("HALOGRID_TEST_PAGE") {
        paths.retain(|path| path.ends_with(&name));
        assert!(!paths.is_empty(), "there is no page {name:?}");
    }
    paths.iter().map(|path| Page::read(path)).collect()
}

fn block_faults(page: &Page) -> Vec<String> {
    let reader = Reader::new(page);
    let faults = page.blocks.iter().filter_map(|block| Some((block.line, reader.follow(block).err()?)));
    faults.map(|(line, fault)| format!("{}: {fault}", page.location(line))).collect()
}

#[test]
fn every_block_does_what_its_page_says() {
    let faults = Vec::from_iter(pages().iter().filter(|page| !page.blocks.is_empty()).flat_map(block_faults));
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn every_link_resolves() {
    let faults = Vec::from_iter(pages().iter().flat_map(links::faults));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_page_that_is_wrong_fails() {
    let wrong = [
        ("", "", "true", "no test runs"),
        ("", "python", "pass", "no test runs"),
        ("", "sh", "false | true\ntrue", "exit status: 1"),
        ("", "console", "$ echo one\ntwo", "printed"),
        ("", "console", "$ echo error\nerror", "should fail"),
        ("", "halo", "u = 1", "`u`"),
        ("", "c", "HgNothing nothing;", "HgNothing"),
        ("", "json", "{", "EOF"),
        ("", "rust", "assert_eq!(1 + 1, 3);", "left: 2"),
        ("", "rust,no_run", "", "no test runs"),
        ("needs: /nothing", "rust", "halogrid_core::nothing();", "nothing"),
        ("needs: /nothing", "sh", "halogrid verify --nothing", "--nothing"),
        ("with: true => false", "sh", "true", "exit status: 1"),
        ("with: false => true", "sh", "true", "changes nothing"),
        ("from: Cargo.toml", "toml", "[nothing]", "is not in"),
        ("tested by: Cargo.toml", "sh", "true", "does not name"),
        ("skip: it is slow", "sh", "true", "no mark"),
    ];
    let parse = |text: &str| Page::parse(&root().join("docs/wrong.md"), text);
    let text = wrong.map(|(mark, kind, code, _)| match mark {
        "" => format!("```{kind}\n{code}\n```\n"),
        _ => format!("<!-- {mark} -->\n```{kind}\n{code}\n```\n"),
    });
    let faults = block_faults(&parse(&text.concat()));
    assert_eq!(faults.len(), wrong.len(), "{faults:#?}");
    for (fault, (.., cause)) in faults.iter().zip(wrong) {
        assert!(fault.contains(cause), "{fault}");
    }

    let good = "# A `b`, c\n[.](#a-b-c) [.](language.md#types) [.](examples) [.](https://example.com)\n";
    assert_eq!(links::faults(&parse(good)), [""; 0]);
    assert_eq!(links::faults(&parse("[.](#a) [.](language.md#nothing) ![.](nothing.png)")).len(), 3);
}
