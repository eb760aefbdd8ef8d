//! The commands for people, against a real API server and the real controller.

mod corpus;
mod live;
mod parity;

use std::process::ExitCode;

use plangate_tests::*;

fn main() -> ExitCode {
    let mut without_olm = Setup::bare();
    without_olm.cluster.olm_crds = OlmCrds::Absent;
    Suite::new()
        .shared(live::all())
        .shared(parity::all())
        .own_cluster(
            without_olm,
            scenarios![live::no_olm_and_no_server_each_give_one_line],
        )
        .plain(
            "of_real_policies_only_those_that_are_wrong_or_need_a_hub_are_invalid",
            corpus::of_real_policies_only_those_that_are_wrong_or_need_a_hub_are_invalid,
        )
        .run()
}

struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Ran {
    fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.out)
            .with_context(|| format!("not JSON: {}{}", self.out, self.err))
    }

    fn fails_in_one_line(&self, cause: &str) -> Result<()> {
        let Self { status, out, err } = self;
        ensure!(
            *status == Some(2) && err.lines().count() == 1 && err.contains(cause),
            "exit {status:?}: {out}{err}"
        );
        Ok(())
    }
}

/// Runs `plangate` as an administrator, with each list of objects in a file of its own.
async fn cli(ctx: &TestContext, arguments: &str, files: &[&[Value]]) -> Result<Ran> {
    let mut command = ctx.command(plangate()?);
    command.args(arguments.split_whitespace());
    for objects in files {
        command.arg("-f").arg(ctx.scratch.write(
            "objects.json",
            json!({"kind": "List", "items": objects}).to_string(),
        )?);
    }
    let output = tokio::process::Command::from(command).output().await?;
    Ok(Ran {
        status: output.status.code(),
        out: String::from_utf8(output.stdout)?,
        err: String::from_utf8(output.stderr)?,
    })
}
