//! Compares programs by their text, which stays the same from release to release, as a compiled form would not.

/// Returns the number of each line of `text` that has code, and that code without comments and spaces.
pub fn iter_code_lines(text: &str) -> impl Iterator<Item = (usize, String)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let code =
        lines.map(|line| line.chars().take_while(|&it| it != '#').filter(|it| !it.is_whitespace()).collect());
    (1..).zip(code).filter(|(_, code): &(_, String)| !code.is_empty())
}

/// Returns the number of the first line of `text` whose code differs from that of `saved_text`.
pub fn find_differing_line(text: &str, saved_text: &str) -> Option<usize> {
    let mut saved_lines = iter_code_lines(saved_text).map(|(_, code)| code);
    let differing = iter_code_lines(text).find(|(_, code)| saved_lines.next().as_ref() != Some(code));
    differing.map(|(line, _)| line).or(saved_lines.next().map(|_| text.lines().count() + 1))
}
