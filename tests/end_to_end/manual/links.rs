//! Links between the pages, and to the files of the repository.

use super::page::Page;

pub fn faults(page: &Page) -> Vec<String> {
    let broken = page.links.iter().filter(|(_, target)| !target.contains("://") && !exists(page, target));
    broken.map(|(line, target)| format!("{}: there is no {target}", page.location(*line))).collect()
}

fn exists(page: &Page, target: &str) -> bool {
    let file = |name| page.path.with_file_name(name);
    let has = |page: &Page, expected| page.headings.iter().any(|heading| anchor(heading) == expected);
    match target.split_once('#') {
        None => file(target).exists(),
        Some(("", expected)) => has(page, expected),
        Some((name, expected)) => file(name).is_file() && has(&Page::read(&file(name)), expected),
    }
}

/// Returns the name that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}
