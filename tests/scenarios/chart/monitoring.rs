//! Metrics, and the dashboard and alerts that read them.

use std::fs;
use std::process::Command;

use plangate_tests::*;

use crate::render::{of_kind, render};

pub fn all() -> Vec<Scenario> {
    scenarios![
        series_follow_their_policy_and_go_with_it,
        a_real_prometheus_answers_every_dashboard_query
    ]
}

async fn until_metric(
    controller: &Controller,
    name: &str,
    labels: &[(&str, &str)],
    value: Option<f64>,
) -> Result<()> {
    let what = format!("{name}{labels:?} to be {value:?}");
    eventually(&what, || async {
        Ok(controller.metric(name, labels).await? == value)
    })
    .await
}

async fn series_follow_their_policy_and_go_with_it(ctx: TestContext) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.apply(
        &ctx.pinned(&acorn, &["1.0.0"])
            .spec(json!({"severity": "low"})),
    )
    .await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;

    let (info, reason) = (
        "cluster_policy_governance_info",
        ("reason", "VersionNotAllowed"),
    );
    let labels = |severity| {
        [
            ("kind", POLICY.kind),
            ("policy", &acorn.name),
            ("policy_namespace", &ctx.ns),
            ("severity", severity),
        ]
    };
    until_metric(&controller, info, &labels("low"), Some(0.0)).await?;
    until_metric(
        &controller,
        "plangate_approvals_total",
        &[("kind", "whole")],
        Some(1.0),
    )
    .await?;
    until_metric(&controller, "plangate_holds", &[reason], Some(1.0)).await?;
    let hold = [
        reason,
        ("operator_namespace", &ctx.ns),
        ("package", &acorn.name),
        ("deliberate", "true"),
    ];
    let age = || controller.metric("plangate_hold_age_seconds", &hold);
    let young = eventually("the hold's age", age).await?;
    eventually("the hold to grow older", || async {
        Ok(age().await? > Some(young))
    })
    .await?;

    let stricter =
        json!({"severity": "high", "complianceConfig": {"upgradesAvailable": "NonCompliant"}});
    ctx.edit_policy(&acorn, stricter).await?;
    until_metric(&controller, info, &labels("high"), Some(1.0)).await?;
    assert_eq!(controller.metric(info, &labels("low")).await?, None);

    ctx.delete(POLICY, &ctx.ns, &acorn.name).await?;
    eventually("the policy's series to go", || async {
        let left: Vec<_> = controller
            .metrics()
            .await?
            .into_keys()
            .filter(|series| series.contains(&ctx.ns))
            .collect();
        ensure!(left.is_empty(), "{left:?} remain");
        Ok(controller
            .metric("plangate_holds", &[])
            .await?
            .unwrap_or_default()
            == 0.0)
    })
    .await
}

struct Prometheus {
    port: u16,
    _process: Process,
}

impl Prometheus {
    fn scrape(ctx: &TestContext, controller: &Controller) -> Result<Self> {
        let target = json!({"targets": [format!("127.0.0.1:{}", controller.metrics_port)]});
        let job =
            json!({"job_name": "plangate", "scrape_interval": "1s", "static_configs": [target]});
        let config = ctx.scratch.write(
            "prometheus.yaml",
            json!({"scrape_configs": [job]}).to_string(),
        )?;
        let (port, mut command) = (free_port(), Command::new(tool("prometheus")?));
        command
            .arg("--config.file")
            .arg(config)
            .arg("--storage.tsdb.path")
            .arg(ctx.scratch.unique("tsdb"));
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        Ok(Self {
            port,
            _process: Process::spawn(&mut command, &ctx.scratch.unique("prometheus.log"))?,
        })
    }

    /// Waits until a query gives a number.
    async fn answers(&self, query: &str) -> Result<()> {
        let encoded: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
        eventually(&format!("an answer to {query}"), || async {
            let (_, body) = http_get(self.port, &format!("/api/v1/query?query={encoded}")).await?;
            let number = serde_json::from_str::<Value>(&body)?
                .text("/data/result/0/value/1")
                .parse::<f64>();
            Ok(number.with_context(|| body)?.is_finite())
        })
        .await
    }
}

async fn a_real_prometheus_answers_every_dashboard_query(ctx: TestContext) -> Result<()> {
    let objects = render(
        &json!({"grafanaDashboard": {"enabled": true}, "prometheusRule": {"enabled": true}}),
    )?;
    let dashboard: Value =
        serde_json::from_str(of_kind(&objects, "ConfigMap")?.text("/data/plangate.json"))?;
    let controller = ctx
        .start_controller(&["--max-concurrent-upgrades=2"])
        .await?;
    let prometheus = Prometheus::scrape(&ctx, &controller)?;
    prometheus.answers("plangate_leader == 1").await?;

    // An error, a hold that nobody asked for, and a degraded policy.
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.publish([
        acorn.bundle("1.0.0").defect(Defect::InvalidCsv),
        birch.bundle("1.0.0"),
    ])
    .await?;
    let outage = controller
        .proxy()
        .inject(Fault::Status(500), |to| to.is("create", "subscriptions"));
    ctx.apply(&ctx.policy(&acorn)).await?;
    prometheus.answers("plangate_policy_degraded == 1").await?;
    drop(outage);
    prometheus.answers("plangate_failed_plans == 1").await?;
    ctx.create(&ctx.subscription(&birch)).await?;
    prometheus
        .answers(r#"plangate_hold_age_seconds{deliberate="false"}"#)
        .await?;

    let targets: Vec<_> = dashboard
        .items("/panels")
        .iter()
        .flat_map(|panel| panel.items("/targets"))
        .collect();
    assert!(!targets.is_empty());
    for target in targets {
        prometheus
            .answers(&target.text("/expr").replace("$__rate_interval", "10m"))
            .await?;
    }

    // The alerts' unit tests invent their series, so they cannot notice a metric that is misnamed.
    let named = of_kind(&objects, "PrometheusRule")?.to_string()
        + &fs::read_to_string(repository().join("docs/operations.md"))?;
    for name in named
        .split(|c: char| !c.is_ascii_lowercase() && c != '_')
        .filter(|word| word.starts_with("plangate_"))
    {
        prometheus
            .answers(&format!("{name} or {name}_count"))
            .await?;
    }
    Ok(())
}
