//! Runs many asynchronous scenarios at once on few control planes.

use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use libtest_mimic::{Arguments, Completion, Trial};
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, RwLock, Semaphore};

use crate::cluster::OlmCrds;
use crate::context::TestContext;
use crate::kind::{CSV, PLAN, POLICY, SUBSCRIPTION};
use crate::outside::{NotProvided, outside};
use crate::real_olm::RealOlm;
use crate::test_env::{Setup, TestEnv};

/// Scenarios mostly wait, so many more run at once than there are cores. `--test-threads` overrides
/// it.
const CONCURRENT_SCENARIOS: usize = 24;

/// Starting a control plane takes seconds of processor time.
static OWN_CLUSTERS: Semaphore = Semaphore::const_new(2);

/// A named test. [`scenarios!`](crate::scenarios) makes them from functions.
pub struct Scenario {
    name: String,
    needs: Vec<&'static str>,
    body: Box<dyn FnOnce(TestContext) -> LocalBoxFuture<'static, Result<()>> + Send>,
}

impl Scenario {
    pub fn new<F>(
        name: impl Into<String>,
        body: impl FnOnce(TestContext) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + 'static,
    {
        Self {
            name: name.into().replace(' ', ""),
            needs: Vec::new(),
            body: Box::new(|ctx| body(ctx).boxed_local()),
        }
    }

    /// It reads this path through [`outside`], and is ignored if there are no outside files.
    pub fn needs(mut self, path: &'static str) -> Self {
        self.needs.push(path);
        self
    }
}

/// Lists functions of the form `async fn name(ctx: TestContext) -> Result<()>` as scenarios of the
/// same names.
#[macro_export]
macro_rules! scenarios {
    ($($function:path),* $(,)?) => {
        vec![$($crate::Scenario::new(stringify!($function), $function)),*]
    };
}

/// An environment that is started by the first scenario that needs it.
struct LazyEnv {
    setup: Setup,
    env: OnceCell<Result<Arc<TestEnv>, String>>,
    access: RwLock<()>,
}

impl LazyEnv {
    fn new(setup: Setup) -> Arc<Self> {
        Arc::new(Self {
            setup,
            env: OnceCell::new(),
            access: RwLock::new(()),
        })
    }

    async fn get(&self) -> Result<Arc<TestEnv>> {
        let start = || async {
            TestEnv::start(&self.setup)
                .await
                .map_err(|error| format!("{error:#}"))
        };
        self.env
            .get_or_init(start)
            .await
            .clone()
            .map_err(|error| anyhow!(error))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Shared,
    Namespaced,
    Exclusive,
    OwnCluster,
}

/// The `main` of a test binary with `harness = false`. Scenarios start in the order given.
pub struct Suite {
    shared: Arc<LazyEnv>,
    without_controller: Arc<LazyEnv>,
    entries: Vec<(Mode, Arc<LazyEnv>, Scenario)>,
    plain: Vec<Trial>,
}

impl Default for Suite {
    fn default() -> Self {
        Self::with(Setup::default())
    }
}

impl Suite {
    /// With the default [`Setup`].
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with(setup: Setup) -> Self {
        let without_controller = LazyEnv::new(setup.clone().without_controller());
        Self {
            shared: LazyEnv::new(setup),
            without_controller,
            entries: Vec::new(),
            plain: Vec::new(),
        }
    }

    fn add(
        mut self,
        mode: Mode,
        lazy_env: impl Fn(&Self) -> Arc<LazyEnv>,
        scenarios: Vec<Scenario>,
    ) -> Self {
        for scenario in scenarios {
            self.entries.push((mode, lazy_env(&self), scenario));
        }
        self
    }

    /// They share one control plane and one controller.
    pub fn shared(self, scenarios: Vec<Scenario>) -> Self {
        self.add(Mode::Shared, |suite| suite.shared.clone(), scenarios)
    }

    /// They share a further control plane, with another setup.
    pub fn shared_with(self, setup: Setup, scenarios: Vec<Scenario>) -> Self {
        let lazy_env = LazyEnv::new(setup);
        self.add(Mode::Shared, |_| lazy_env.clone(), scenarios)
    }

    /// They share a control plane that has no controller. Each starts its own, which see its
    /// namespace only.
    pub fn namespaced(self, scenarios: Vec<Scenario>) -> Self {
        self.add(
            Mode::Namespaced,
            |suite| suite.without_controller.clone(),
            scenarios,
        )
    }

    /// Each has the control plane of the namespaced scenarios to itself, and its controllers see
    /// all of it.
    pub fn exclusive(self, scenarios: Vec<Scenario>) -> Self {
        self.add(
            Mode::Exclusive,
            |suite| suite.without_controller.clone(),
            scenarios,
        )
    }

    /// Each gets a new control plane, which is costly.
    pub fn own_cluster(self, setup: Setup, scenarios: Vec<Scenario>) -> Self {
        self.add(Mode::OwnCluster, |_| LazyEnv::new(setup.clone()), scenarios)
    }

    /// A test that needs no cluster.
    pub fn plain(mut self, name: &str, test: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        self.plain.push(trial(name, test));
        self
    }

    pub fn run(self) -> ExitCode {
        let mut arguments = Arguments::from_args();
        arguments.test_threads.get_or_insert(CONCURRENT_SCENARIOS);
        let runtime = tokio::runtime::Runtime::new().expect("a runtime can be started");
        // Only scenarios hold on to an environment from here on, so each stops as soon as its last
        // scenario has ended.
        let Self {
            entries,
            plain: mut trials,
            shared,
            without_controller,
        } = self;
        drop(shared);
        // Real OLM is one cluster, on which a controller that sees everything would meet all the
        // others.
        let real = RealOlm::is_requested();
        let without_controller = real.then_some(without_controller);
        let falls_back = entries
            .iter()
            .any(|(_, lazy_env, _)| lazy_env.setup.cluster.olm_crds == OlmCrds::Fallback);
        if falls_back && !real {
            // A filter would hide the ignored test, but not this.
            eprintln!("note: without PLANGATE_OUTSIDE, OLM's kinds have CRDs with no schemas");
            trials.push(trial("the_same_on_olms_real_crds", || {
                outside(OlmCrds::FOLDER).map(drop)
            }));
        }
        let run = fastrand::u16(..);
        for (index, (mode, lazy_env, scenario)) in entries.into_iter().enumerate() {
            let (runtime, namespace) = (runtime.handle().clone(), format!("t{run:04x}{index:03}"));
            let (mode, lazy_env, needs_controller) = match &without_controller {
                Some(without_controller) => (
                    Mode::Namespaced,
                    without_controller.clone(),
                    lazy_env.setup.controller.is_some(),
                ),
                None => (mode, lazy_env, false),
            };
            trials.push(trial(&scenario.name.clone(), move || {
                for path in &scenario.needs {
                    outside(path)?;
                }
                let running = run_scenario(mode, lazy_env, scenario, namespace, needs_controller);
                Handle::block_on(&runtime, running)
            }));
        }
        drop(without_controller);
        let _context = runtime.enter();
        libtest_mimic::run(&arguments, trials).exit_code()
    }
}

fn trial(name: &str, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || match test() {
        Ok(()) => Ok(Completion::Completed),
        Err(error) if error.is::<NotProvided>() => Ok(Completion::ignored_with(error.root_cause())),
        Err(error) => Err(format!("{error:#}").into()),
    })
}

async fn run_scenario(
    mode: Mode,
    lazy_env: Arc<LazyEnv>,
    scenario: Scenario,
    namespace: String,
    needs_controller: bool,
) -> Result<()> {
    let _permit = if mode == Mode::OwnCluster {
        Some(OWN_CLUSTERS.acquire().await?)
    } else {
        None
    };
    let _alone = if mode == Mode::Exclusive {
        Some(lazy_env.access.write().await)
    } else {
        None
    };
    let _together = if mode == Mode::Exclusive {
        None
    } else {
        Some(lazy_env.access.read().await)
    };
    let ctx = TestContext::new(lazy_env.get().await?, &namespace, mode == Mode::Namespaced).await?;
    if needs_controller {
        ctx.start_controller(&[]).await?;
    }
    let outcome = AssertUnwindSafe((scenario.body)(ctx.clone()))
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| {
            let message = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(anyhow!("{}", message.unwrap_or("the scenario panicked")))
        });
    let report = ctx.report();
    let errors: Vec<_> = [outcome, ctx.finish()]
        .into_iter()
        .filter_map(Result::err)
        .map(|e| format!("{e:#}"))
        .collect();
    if matches!(mode, Mode::Namespaced | Mode::Exclusive) {
        for kind in [POLICY, SUBSCRIPTION, PLAN, CSV] {
            // Only to keep later scenarios' view small: a failure here says nothing about the
            // product.
            let _ = ctx.delete(kind, &namespace, "").await;
        }
    }
    anyhow::ensure!(errors.is_empty(), "{}\n{report}", errors.join("\n"));
    Ok(())
}
