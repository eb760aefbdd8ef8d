//! The controller as a process: at rest, without its CRDs, and when told to stop.

use std::process::Command;
use std::time::Duration;

use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        settled_with_fifty_policies_it_writes_nothing_even_after_a_restart_and_stays_small,
        it_logs_json_and_ends_cleanly_on_sigterm,
    ]
}

async fn settled_with_fifty_policies_it_writes_nothing_even_after_a_restart_and_stays_small(
    ctx: TestContext,
) -> Result<()> {
    let packages: Vec<_> = (0..50)
        .map(|number| Package::new(ctx.unique(&format!("acorn{number}"))))
        .collect();
    let first = ctx.start_controller(&[]).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.olm().set_pace(&ctx.ns, Duration::ZERO).await;
    ctx.prepare(packages.iter().map(|package| package.bundle("1.0.0")))
        .await?;
    for package in &packages {
        ctx.apply(&ctx.pinned(package, &["1.0.0"])).await?;
    }
    let all = |kind, test: &dyn Fn(&Value) -> bool| {
        ctx.env
            .informer
            .objects(kind, &ctx.ns)
            .iter()
            .filter(|object| test(object))
            .count()
            == packages.len()
    };
    ctx.until("every Subscription", || async {
        Ok(all(SUBSCRIPTION, &|_| true))
    })
    .await?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.until("every install", || async {
        Ok(all(CSV, &|csv| csv["status"]["phase"] == "Succeeded"))
    })
    .await?;
    ctx.publish([packages[0].bundle("1.1.0")]).await?;
    ctx.held(
        &packages[0].name,
        &packages[0].csv("1.1.0"),
        "VersionNotAllowed",
    )
    .await?;
    ctx.until("every policy", || async {
        Ok(all(POLICY, &|p| p["status"]["compliant"] == "Compliant"))
    })
    .await?;
    ctx.quiet(Duration::from_secs(5)).await?;

    let settled = first.proxy().writes().len();
    ctx.quiet(Duration::from_secs(12)).await?;
    let writes: Vec<_> = first
        .proxy()
        .writes()
        .into_iter()
        .skip(settled)
        .map(|seen| seen.target)
        .collect();
    ensure!(writes.is_empty(), "a settled controller wrote {writes:?}");
    first.kill();

    let second = ctx.start_controller(&[]).await?;
    let passed = || async { Ok(second.metric("plangate_passes_total", &[]).await? > Some(0.0)) };
    eventually("a pass", passed).await?;
    ctx.quiet(Duration::from_secs(5)).await?;
    let writes = second.proxy().writes();
    ensure!(
        writes.is_empty(),
        "a restarted controller wrote {:?}",
        writes[0]
    );
    // Half of the 20 MiB that a release build may take in all: the rest is code, of which this
    // build has far more.
    let data = second.anonymous_kib()?;
    ensure!(data < 10 * 1024, "{data} KiB of data are resident");
    Ok(())
}

async fn it_logs_json_and_ends_cleanly_on_sigterm(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let controller = ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    assert_eq!(controller.terminate().await?.code(), Some(0));
    let records = controller.log_records()?;
    ensure!(
        !records.is_empty() && records.iter().all(|record| record["level"].is_string()),
        "{records:?}"
    );
    ensure!(
        records.iter().all(|record| record["level"] != "ERROR"),
        "{records:?}"
    );
    Ok(())
}

pub async fn it_says_which_crds_are_missing_and_starts_when_they_come(
    ctx: TestContext,
) -> Result<()> {
    let ours = "operatorpolicies.policy.open-cluster-management.io";
    let mut crd = ctx.get(CRD, "", ours).await?.with(json!({"status": null}));
    crd["metadata"] = json!({"name": ours});
    ctx.delete(CRD, "", ours).await?;
    ctx.until("our CRD to go", || async {
        Ok(ctx.find(CRD, "", ours).await?.is_none())
    })
    .await?;

    let controller = ctx.spawn_controller(ctx.new_proxy().await?, &[]).await?;
    for kind in ["operatorpolicies", "installplans"] {
        let explains = |line: &str| line.to_lowercase().contains(kind) && line.contains("CRD");
        eventually(&format!("a message on {kind}"), || async {
            Ok(controller.log().lines().any(explains))
        })
        .await?;
    }
    assert_ne!(controller.probe("/readyz").await?, 200);
    assert_eq!(controller.probe("/healthz").await?, 200);

    ctx.install_crds(&[OlmCrds::Schemaless.manifests()?, vec![crd]].concat())
        .await?;
    controller.ready().await?;
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await
}

pub fn the_demo_shows_a_hold_an_approval_and_a_split() -> Result<()> {
    let output = Command::new(env!("CARGO_BIN_EXE_demo")).output()?;
    let text = String::from_utf8(output.stdout)?;
    ensure!(
        output.status.success(),
        "{text}{}",
        String::from_utf8(output.stderr)?
    );
    let mut rest = text.as_str();
    for part in [
        "stand-in",
        "SharedPlan",
        "no policy allows birch.v1.4.0",
        "Complete",
        "VersionNotAllowed",
        "plangate-",
    ] {
        rest = rest
            .split_once(part)
            .with_context(|| format!("{part:?} is missing or out of order in:\n{text}"))?
            .1;
    }
    Ok(())
}
