//! The output in the README, the guide and the reference page is real. `UPDATE_SNAPSHOTS=1`
//! rewrites it.

use std::fs;

use crate::{plangate, repository};

const BEGIN: &str = "<!-- begin: checked output -->\n```console\n";
const END: &str = "```\n<!-- end: checked output -->";

/// The block with each command's output made afresh.
fn rerun(block: &str) -> String {
    let commands = block.lines().filter_map(|line| line.strip_prefix("$ "));
    let transcripts = commands.map(|command| match command.strip_prefix("plangate ") {
        Some(arguments) => {
            let ran = plangate(arguments, "");
            format!("$ {command}\n{}{}", ran.err, ran.out)
        }
        None => format!("$ {command}\n"),
    });
    transcripts.collect()
}

#[test]
fn the_output_that_the_manual_shows_is_what_the_commands_print() {
    for page in ["README.md", "docs/cli.md", "docs/guide.md"] {
        let path = repository().join(page);
        let shown = fs::read_to_string(&path).unwrap();
        let mut parts = shown.split(BEGIN);
        let mut real = parts.next().unwrap().to_owned();
        for (block, after) in parts.map(|part| part.split_once(END).unwrap()) {
            real += &[BEGIN, &rerun(block), END, after].concat();
        }
        assert!(shown.contains(BEGIN), "{page} shows no output");
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&path, &real).unwrap();
        } else {
            assert!(
                shown == real,
                "{page} is out of date; run this test with UPDATE_SNAPSHOTS=1. It should be:\n{real}"
            );
        }
    }
}

#[test]
fn each_command_has_examples_and_is_completed_by_the_shell() {
    let completions = plangate("completion bash", "").out;
    for command in ["status", "explain", "check", "adopt", "diff", "history"] {
        assert!(
            plangate(&format!("{command} --help"), "")
                .out
                .contains(&format!("Examples:\n  plangate {command}"))
        );
        assert!(completions.contains(command));
    }
}

#[test]
fn as_a_kubectl_plugin_it_goes_by_that_name() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = folder.path().join("kubectl-plangate");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_plangate"), &plugin).unwrap();
    let help = std::process::Command::new(plugin)
        .args(["status", "--help"])
        .output()
        .unwrap()
        .stdout;
    assert!(
        String::from_utf8(help)
            .unwrap()
            .contains("Usage: kubectl plangate status")
    );
}
