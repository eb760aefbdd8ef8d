//! From a stored policy to what it means: rendered, validated and aimed.

use std::sync::Arc;

use plangate_api::{Policy, json, json::Partial, keys, spec::Spec};
use plangate_template as template;
use plangate_template::{Lookups, Secrets};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    catalog_packages::PackageQuery,
    extensions,
    problem::Problem,
    recorded,
    resolved::{ResolvedPolicy, Validity},
    shape,
    shape::TemplateState,
    target::Target,
    validated,
};

#[derive(Clone, Copy)]
pub enum Templates<'a> {
    Render(&'a Arc<dyn Lookups>),
    /// Check all that can be checked without a cluster, and leave a templated policy
    /// [`Validity::Pending`].
    Defer,
}

/// `previous` is the last result for a policy of that name, if there was one.
pub fn resolve(
    policy: &Policy,
    templates: Templates,
    previous: Option<&ResolvedPolicy>,
) -> ResolvedPolicy {
    let Partial { value, lost } = json::read_partly(&policy.spec);
    // A policy that informs vetoes nothing, so in doubt it counts as enforced.
    let informs = value.is_object()
        && !lost.iter().any(|path| path == ".remediationAction")
        && (value["remediationAction"].is_null()
            || matches!(
                value["remediationAction"].as_str(),
                Some("inform" | "Inform")
            ));
    let too_deep = |path| {
        Problem::new(
            format!("spec{path}"),
            "cannot be read; it is nested too deeply",
        )
    };
    let mut problems: Vec<_> = lost.iter().map(too_deep).collect();
    let mut spec = if let Value::Object(fields) = value {
        fields
    } else {
        Map::new()
    };
    spec.retain(|_, value| !value.is_null());
    let extensions = extensions::merge(policy, previous, &mut spec, &mut problems);
    let namespace_is_templated = spec
        .get("subscription")
        .is_some_and(|stated| target(stated, "namespace", true) == Target::Unresolved);
    let mut parts = Parts {
        spec: spec.into(),
        problems,
        ..Parts::default()
    };
    let disabled = policy.meta.annotations.get(keys::DISABLE_TEMPLATES);
    if !matches!(disabled, Some("1" | "t" | "T" | "true" | "True" | "TRUE")) {
        parts.render(templates);
    }
    parts.check();
    let Parts {
        mut spec,
        mut problems,
        templated,
        timed_out,
        unrendered,
        sensitive,
    } = parts;
    let subscription = &spec["subscription"];
    let open = unrendered.contains(&"subscription");
    let (mut package, mut namespace) = (
        target(subscription, "name", open),
        target(subscription, "namespace", open),
    );
    if !open && !package.named().is_some_and(validated::is_dns_label) {
        // An edit that spoils the name must not lift the veto that the policy had.
        // Admission checks the writer's rights in the stated namespace only, so a status cannot
        // lead out of it.
        let within =
            |(_, was): &(&str, &str)| namespace.named().is_none_or(|stated| stated == *was);
        (package, namespace) = match recorded::last_operator(&policy.status).filter(within) {
            Some((package, namespace)) => (
                Target::Named(package.into()),
                Target::Named(namespace.into()),
            ),
            None if package.named().is_some() => (package, namespace),
            None => (Target::Omitted, namespace),
        };
    }
    let mut resolved = ResolvedPolicy {
        name: policy.meta.full_name(),
        uid: policy.meta.uid.clone(),
        generation: policy.meta.generation,
        enforced: !informs,
        must_have: spec["complianceType"] != "mustnothave",
        severity: spec["severity"].as_str().unwrap_or_default().to_owned(),
        package_query: None,
        package,
        namespace,
        validity: Validity::Pending("its templates"),
        templated,
        timed_out,
        namespace_is_templated: templated && namespace_is_templated,
        extensions,
    };
    if let Some(package) = resolved.package.named()
        && (resolved.must_have || resolved.namespace == Target::Omitted)
    {
        let catalog = |field| target(subscription, field, open);
        resolved.package_query = PackageQuery::new(
            package,
            &catalog("source"),
            &catalog("sourceNamespace"),
            &resolved.namespace,
        );
    }
    if problems.is_empty() {
        drop_nulls(&mut spec);
        let typed =
            Spec::deserialize(spec).map_err(|error| vec![Problem::new("spec", error.to_string())]);
        let braces = if unrendered.is_empty() {
            TemplateState::Literal
        } else {
            TemplateState::Unrendered
        };
        match typed.and_then(|spec| validated::build(spec, &resolved.name, braces, sensitive)) {
            Ok(validated) if unrendered.is_empty() => {
                resolved.validity = Validity::Valid(Arc::new(validated))
            }
            Ok(_) => {}
            Err(wrong) => problems = wrong,
        }
    }
    if !problems.is_empty() {
        resolved.validity = Validity::Invalid(problems);
    }
    resolved
}

/// The spec on its way through rendering and checking.
#[derive(Default)]
struct Parts {
    spec: Value,
    problems: Vec<Problem>,
    templated: bool,
    timed_out: bool,
    unrendered: Vec<&'static str>,
    /// The config may hold a Secret's value.
    sensitive: bool,
}

impl Parts {
    /// The config is rendered apart, since it alone may read Secrets: everything else shows up in
    /// status.
    fn render(&mut self, templates: Templates) {
        let config = self.spec["subscription"]
            .as_object_mut()
            .and_then(|subscription| subscription.remove("config"));
        for key in ["versions", "subscription", "operatorGroup"] {
            let value = self.spec[key].take();
            self.spec[key] = self.rendered("spec", key, value, templates);
        }
        let config =
            config.map(|config| self.rendered("spec.subscription", "config", config, templates));
        if let Some((subscription, config)) = self.spec["subscription"].as_object_mut().zip(config)
        {
            subscription.insert("config".into(), config);
        }
    }

    fn rendered(
        &mut self,
        parent: &str,
        key: &'static str,
        value: Value,
        templates: Templates,
    ) -> Value {
        if !template::has_template(&value) {
            return value;
        }
        self.templated = true;
        let secrets = if key == "config" {
            Secrets::Allowed
        } else {
            Secrets::Refused
        };
        let failure = match templates {
            Templates::Defer => template::check(&serde_json::json!({key: value})).err(),
            Templates::Render(lookups) => match template::render(key, &value, lookups, secrets) {
                Ok(rendered) => {
                    self.sensitive |= rendered.read_secret;
                    return rendered.value;
                }
                Err(template::Error::Pending) => None,
                Err(template::Error::Failed(why)) => Some(why),
                Err(template::Error::TimedOut(why)) => {
                    self.timed_out = true;
                    Some(why)
                }
            },
        };
        if let Some(why) = failure {
            let problem = match why.split_once(": ") {
                Some((path, why)) if path.starts_with(key) => {
                    Problem::new(format!("{parent}.{path}"), why)
                }
                _ => Problem::new(format!("{parent}.{key}"), why),
            };
            self.problems.push(problem);
        }
        self.unrendered.push(key);
        value
    }

    fn check(&mut self) {
        let braces = |key| {
            if self.unrendered.contains(&key) {
                TemplateState::Unrendered
            } else {
                TemplateState::Literal
            }
        };
        let (subscription, group) = (&self.spec["subscription"], &self.spec["operatorGroup"]);
        let mut problems = shape::check(&self.spec, &shape::SPEC, "spec", TemplateState::Literal);
        if subscription.is_object() {
            problems.extend(shape::check(
                subscription,
                &shape::SUBSCRIPTION,
                "spec.subscription",
                braces("subscription"),
            ));
        }
        if let Some(problem) = problems
            .iter_mut()
            .find(|p| p.field == "spec.subscription.installPlanApproval")
        {
            problem.message = "may not be set; use spec.upgradeApproval".into();
        }
        if !subscription["config"].is_null() {
            const PATH: &str = "spec.subscription.config";
            let wrong = shape::check(
                &subscription["config"],
                &shape::CONFIG,
                PATH,
                braces("config"),
            );
            if self.sensitive && !wrong.is_empty() {
                problems.push(Problem::new(
                    PATH,
                    "is not a valid config once rendered; it reads a Secret, so no more is shown",
                ));
            } else {
                problems.extend(wrong);
            }
        }
        if group.is_object() {
            problems.extend(shape::check(
                group,
                &shape::GROUP,
                "spec.operatorGroup",
                braces("operatorGroup"),
            ));
        }
        self.problems.extend(problems);
    }
}

fn target(subscription: &Value, field: &str, unrendered: bool) -> Target {
    let is_open = |text: &str| unrendered && text.contains("{{");
    match &subscription[field] {
        Value::Null
            if !subscription
                .as_object()
                .is_some_and(|fields| fields.keys().any(|key| is_open(key))) =>
        {
            Target::Omitted
        }
        Value::String(text) if validated::is_dns_name(text) => Target::Named(text.clone()),
        // Not a name that a policy may use, but OLM does not mind it as a package's.
        Value::String(text) if field == "name" && !text.is_empty() && !is_open(text) => {
            Target::Named(text.clone())
        }
        _ => Target::Unresolved,
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            for field in fields.values_mut() {
                drop_nulls(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}
