//! `check` on policies from public repositories.

use std::fs::File;
use std::process::Command;

use plangate_tests::*;

/// The files whose policy is invalid, each with words from the reason.
const INVALID: [(&str, &str); 3] = [
    ("odf-wrapped-old-approval-field.yaml", "installPlanApproval"),
    ("kubecost-pinned-with-config.yaml", "did you mean requests?"),
    ("fixture-standalone-hub-template.yaml", "hub template"),
];

pub fn of_real_policies_only_those_that_are_wrong_or_need_a_hub_are_invalid() -> Result<()> {
    for file in corpus_files()? {
        let invalid = INVALID.iter().find(|(name, _)| file.ends_with(name));
        let cause = invalid.map_or(" 0 invalid", |(_, cause)| cause);
        let output = Command::new(plangate()?)
            .args(["check", "-f", "-"])
            .env_clear()
            .env("KUBECONFIG", "no-such-kubeconfig")
            .stdin(File::open(&file)?)
            .output()?;
        let out = String::from_utf8(output.stdout)?;
        ensure!(
            out.contains(cause) && !out.contains("0 policies"),
            "{file:?}: {out}{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(())
}
