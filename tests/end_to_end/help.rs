//! The examples in `--help`, and the shells' completions.

use crate::support::{Outcome, Scratch, built, example, skipped};

/// Returns the lines under a heading of a help page, without their indentation.
fn section(page: &str, heading: &str) -> Vec<String> {
    let page = page.replace("\\\n", "");
    let lines = page.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| !line.is_empty());
    lines
        .filter_map(|line| line.strip_prefix("  "))
        .filter(|line| !line.starts_with(' '))
        .map(Into::into)
        .collect()
}

#[test]
fn every_command_has_examples_and_they_run() {
    let scratch = Scratch::new();
    for name in ["heat", "gray_scott", "harris", "wave"] {
        scratch.write(&format!("{name}.halo"), std::fs::read(example(name)).unwrap());
    }
    image::RgbImage::from_fn(40, 30, |x, y| [6 * x as u8, 8 * y as u8, 0].into())
        .save(scratch.path("photo.jpg"))
        .unwrap();
    scratch.write("manifest.json", r#"[{"name": "none", "url_prefix": [], "resources": []}]"#);
    for directory in [".local/share/bash-completion/completions", ".config/fish/completions", ".zfunc"] {
        std::fs::create_dir_all(scratch.path(directory)).unwrap();
    }
    scratch.write_encoder();
    let has_runtime = scratch.link_runtime("onnxruntime");

    let commands = section(&scratch.halogrid("--help").stdout_text(), "Commands:");
    let commands = commands.iter().map(|line| line.split(' ').next().unwrap()).filter(|name| *name != "help");
    assert!(commands.clone().count() > 10);
    for command in commands.chain([""]) {
        let examples = section(&scratch.halogrid(&format!("{command} --help")).stdout_text(), "Examples:");
        assert!(!examples.is_empty(), "`{command}` has no examples");
        for mut line in examples {
            if line == "halogrid install auto" || (command == "infer" && !has_runtime) {
                skipped(&format!("`{line}` needs a download, so only its flags are checked"));
                line += " --help";
            }
            let mut shell = scratch.command("/bin/sh");
            shell.args(["-c", &line]).env("PATH", built("")).env("HOME", scratch.path(""));
            shell.env("HALOGRID_DEVICE", "cpu:0").stdout_text();
        }
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let scratch = Scratch::new();
    scratch.write("completions", scratch.halogrid("completions bash").stdout_text());
    let offers = |words: &[&str]| {
        let script = r#". ./completions; COMP_WORDS=(halogrid "$@"); COMP_CWORD=$#
            _halogrid halogrid "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[@]}""#;
        scratch.command("/bin/bash").args(["-c", script, "bash"]).args(words).stdout_text()
    };
    assert_eq!(offers(&["d"]), "doctor devices\n");
    assert_eq!(offers(&["run", "--check"]), "--checkpoint --checkpoint-every\n");
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(scratch.halogrid(&format!("completions {shell}")).stdout_text().contains("checkpoint-every"));
    }
    scratch.halogrid("completions csh").assert_fails(2, &["zsh"]);
}
