//! A `console` block: commands, each with what it prints.

/// Returns each command, which follows `$ ` and may go on after `\`, and the lines that are shown under it.
pub fn exchanges(block: &str) -> Vec<(String, String)> {
    let joined = format!("\n{}", block.replace("\\\n", ""));
    let exchanges = joined.split("\n$ ").filter(|exchange| !exchange.is_empty());
    let parts = exchanges.map(|exchange| exchange.split_once('\n').unwrap_or((exchange, "")));
    parts.map(|(command, shown)| (command.into(), shown.into())).collect()
}

/// Returns whether `shown` is `printed`, but for spaces at the ends of lines and for each `...`, which is any text.
pub fn shows(shown: &str, printed: &str) -> bool {
    let [shown, printed] =
        [shown, printed].map(|text| Vec::from_iter(text.trim_end().lines().map(str::trim_end)).join("\n"));
    let Some((first, later)) = shown.split_once("...") else { return shown == printed };
    let (middle, last) = later.rsplit_once("...").unwrap_or(("", later));
    let between = printed.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between
        .and_then(|rest| middle.split("...").try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

#[test]
fn dots_stand_for_any_text_and_the_rest_must_match() {
    assert!(shows("a ... c\n...\ne\n", "a b c \nd\nd\ne") && shows("", "\n"));
    for shown in ["a", "b...", "...b", "a...c...b...", "ab...bc", ""] {
        assert!(!shows(shown, "abc"), "{shown}");
    }
}
