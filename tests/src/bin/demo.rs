//! `make demo`: the main job on a throwaway control plane.

use plangate_tests::*;

const PLAN_COLUMNS: &str = "custom-columns=PLAN:.metadata.name,CSVS:.spec.clusterServiceVersionNames,\
    APPROVED:.spec.approved,PHASE:.status.phase";

#[tokio::main]
async fn main() -> Result<()> {
    println!(
        "Starting etcd and kube-apiserver on loopback, installing the chart with Helm, and running plangate."
    );
    println!(
        "All of those are real. OLM is not: a stand-in plays it, and the operators are invented."
    );
    let env = TestEnv::start(&Setup::default()).await?;
    let operators = TestContext::new(env.clone(), "operators", false).await?;
    let policies = TestContext::new(env, RELEASE, false).await?;
    Demo {
        operators: &operators,
        policies: &policies,
    }
    .play()
    .await
    .with_context(|| operators.report())?;
    println!("\nThat is all. Everything that the demo started is stopped and removed now.");
    Ok(())
}

struct Demo<'a> {
    operators: &'a TestContext,
    policies: &'a TestContext,
}

impl Demo<'_> {
    async fn play(&self) -> Result<()> {
        let ctx = self.operators;
        let [acorn, birch, cedar] = ["acorn", "birch", "cedar"].map(Package::new);
        let catalog = Catalog::new(GLOBAL_NAMESPACE, "example-catalog")
            .with_bundles([acorn.bundle("1.0.0"), birch.bundle("1.4.0")]);

        println!(
            "\n1. Two operators are subscribed to in one namespace. OLM puts both into one InstallPlan."
        );
        ctx.olm().publish(catalog.clone()).await?;
        ctx.olm().pause(&ctx.ns).await;
        ctx.create_group().await?;
        for package in [&acorn, &birch] {
            ctx.create(&objects::subscription(&ctx.ns, package, &catalog))
                .await?;
        }
        ctx.olm().settle(&ctx.ns).await?;
        ctx.olm().resume(&ctx.ns).await;
        self.show_plans().await?;

        println!(
            "\n2. A policy allows acorn. Approving the plan would install birch too, so it is held."
        );
        self.kubectl(&["apply", "-f", "examples/pin-a-version.yaml"])
            .await?;
        self.policies
            .held("acorn", "acorn.v1.0.0", "SharedPlan")
            .await?;
        self.show_policies("acorn").await?;

        println!("\n3. A second policy allows birch, and the plan is approved.");
        self.kubectl(&["apply", "-f", "examples/follow-a-minor-release.yaml"])
            .await?;
        self.installed(&acorn, "1.0.0").await?;
        self.installed(&birch, "1.4.0").await?;
        self.show_plans().await?;

        println!(
            "\n4. The catalog offers an acorn that its pin refuses. OLM will add that to every later plan."
        );
        let catalog = catalog.with_bundles([acorn.bundle("1.1.0"), cedar.bundle("2.0.0")]);
        ctx.olm().publish(catalog.clone()).await?;
        self.policies
            .held("acorn", "acorn.v1.1.0", "VersionNotAllowed")
            .await?;
        self.show_policies("acorn").await?;

        println!(
            "\n5. A third policy says sharedPlans: Split, so cedar gets a plan of its own. acorn stays held."
        );
        self.kubectl(&["apply", "-f", "examples/share-a-namespace.yaml"])
            .await?;
        self.installed(&cedar, "2.0.0").await?;
        self.show_plans().await?;
        self.kubectl(&["get", "operatorpolicies", "-n", RELEASE])
            .await?;

        println!(
            "\n6. cedar's next release never gets ready. OLM rolls nothing back, and plans nothing more here."
        );
        ctx.olm()
            .publish(catalog.with_bundles([cedar.bundle("2.1.0").defect(Defect::NeverReady)]))
            .await?;
        let hold = self
            .policies
            .held("cedar", "cedar.v2.1.0", "UpgradeFailed")
            .await?;
        self.show_policies("cedar").await?;

        println!(
            "\n7. The line from the remedy goes into the policy. cedar goes back, and the bad release stays refused."
        );
        let [line, _] = says(&hold, "add {} to the spec of {}")?;
        let patch = format!("spec: {{{line}}}");
        self.kubectl(&[
            "patch",
            "operatorpolicy",
            "cedar",
            "-n",
            RELEASE,
            "--type=merge",
            "-p",
            &patch,
        ])
        .await?;
        self.installed(&cedar, "2.0.0").await?;
        self.policies
            .held("cedar", "cedar.v2.1.0", "VersionNotAllowed")
            .await?;
        self.kubectl(&["get", "operatorpolicies", "-n", RELEASE])
            .await
    }

    async fn installed(&self, package: &Package, version: &str) -> Result<()> {
        self.operators.installed(package, version).await?;
        let running = |plan: &Value| {
            plan["spec"]["approved"] == true && plan["status"]["phase"] != "Complete"
        };
        let done = || async {
            Ok(!self
                .operators
                .list(PLAN, &self.operators.ns)
                .await?
                .iter()
                .any(running))
        };
        self.operators.until("the plan to complete", done).await?;
        let shown = |policy: &Value| {
            policy["status"]["installedCSV"] == package.csv(version)
                && policy["status"]["compliant"] == "Compliant"
        };
        self.policies
            .until_policy(&package.name, "installed", shown)
            .await
            .map(drop)
    }

    async fn kubectl(&self, arguments: &[&str]) -> Result<()> {
        let shown = arguments.iter().map(|word| {
            if word.contains(' ') {
                format!("'{word}'")
            } else {
                word.to_string()
            }
        });
        println!("\n   $ kubectl {}", shown.collect::<Vec<_>>().join(" "));
        print_indented(&self.operators.kubectl(arguments).await?);
        Ok(())
    }

    async fn show_plans(&self) -> Result<()> {
        println!();
        let arguments = [
            "get",
            "installplans",
            "-n",
            &self.operators.ns,
            "--sort-by=.spec.generation",
            "-o",
            PLAN_COLUMNS,
        ];
        print_indented(&self.operators.kubectl(&arguments).await?);
        Ok(())
    }

    async fn show_policies(&self, held: &str) -> Result<()> {
        self.kubectl(&["get", "operatorpolicies", "-n", RELEASE])
            .await?;
        for hold in self
            .policies
            .get(POLICY, RELEASE, held)
            .await?
            .items("/status/holds")
        {
            let [reason, message, remedy] =
                ["/reason", "/message", "/remedy"].map(|field| hold.text(field));
            print_indented(&format!("\n{reason}: {message}\n  Remedy: {remedy}"));
        }
        Ok(())
    }
}

fn print_indented(text: &str) {
    for line in text.lines() {
        println!("{}", format!("   {line}").trim_end());
    }
}
