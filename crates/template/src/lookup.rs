//! The functions that read the cluster.

use std::sync::Arc;

use gtmpl_ng::Value;
use serde_json::Value as Json;

use crate::query::{Answer, Objects, Query, Secrets};
use crate::values::{Outcome, Size, from_json, text, texts};
use crate::{limits, session};

const ROLE: &str = "node-role.kubernetes.io/";

/// A template leaves a part out by passing `""`.
fn query([api_version, kind, namespace, name, selector]: [&str; 5]) -> Query {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Query {
        api_version: api_version.into(),
        kind: kind.into(),
        namespace: given(namespace),
        name: given(name),
        selector: given(selector),
        metadata_only: false,
    }
}

fn parse(object: &str) -> Result<Json, String> {
    serde_json::from_str(object).map_err(|_| "an object that it finds is nested too deeply".into())
}

fn ask(query: Query) -> Result<Objects, String> {
    session::with(|session| {
        if let Some(objects) = session.answers.get(&query) {
            return Ok(Arc::clone(objects));
        }
        let is_secret = ["secret", "secrets"].contains(&query.kind.trim().to_lowercase().as_str());
        if is_secret && session.secrets == Secrets::Refused {
            return Err(
                "only subscription.config may read a Secret, since other fields are \
                 shown in status"
                    .into(),
            );
        }
        if session.answers.len() == limits::LOOKUPS {
            return Err(format!(
                "a field may make {} different look-ups",
                limits::LOOKUPS
            ));
        }
        match session.lookups.get(&query) {
            Answer::Found(objects) => {
                session.read_secret |= is_secret && !objects.is_empty();
                session.answers.insert(query, Arc::clone(&objects));
                Ok(objects)
            }
            Answer::Pending => {
                session.pending = true;
                Err("the look-up has no answer yet".into())
            }
            Answer::Failed(cause) => {
                session.lookup_failed = true;
                Err(cause.message(&query))
            }
        }
    })
}

/// The value at `pointer` in an object that must exist.
fn field_of(query: Query, pointer: &str) -> Result<Json, String> {
    let place = match &query.namespace {
        Some(namespace) => format!(" in namespace {namespace:?}"),
        None => String::new(),
    };
    let name = query.name.as_deref().unwrap_or_default();
    let missing = format!("{} {name:?} does not exist{place}", query.kind);
    match ask(query)?.first() {
        Some(object) => Ok(parse(object)?.pointer(pointer).cloned().unwrap_or_default()),
        None => session::with(|session| {
            session.lookup_failed = true;
            Err(missing)
        }),
    }
}

fn stated<const N: usize>(arguments: &[Value]) -> Result<[&str; N], String> {
    let texts = texts::<N>(arguments)?;
    if texts.contains(&"") {
        Err("an argument is empty".into())
    } else {
        Ok(texts)
    }
}

fn string_or_empty(json: &Json) -> Value {
    json.as_str().unwrap_or_default().into()
}

/// `{items: [...]}`. It stops as soon as that is too large, before all of it is in memory.
fn list(objects: &[Arc<str>], keep: impl Fn(&Json) -> bool) -> Outcome {
    let (mut items, mut memory) = (Vec::new(), 0);
    for object in objects {
        let object = parse(object)?;
        if keep(&object) {
            let item = from_json(&object);
            memory += Size::of(std::slice::from_ref(&item))?.memory();
            session::require_room(memory)?;
            items.push(item);
        }
    }
    Ok(Value::Map(
        [("items".to_owned(), Value::Array(items))].into(),
    ))
}

pub fn data_key(kind: &str, arguments: &[Value]) -> Outcome {
    let [namespace, name, key] = stated(arguments)?;
    Ok(string_or_empty(
        &field_of(query(["v1", kind, namespace, name, ""]), "/data")?[key],
    ))
}

pub fn all_data(kind: &str, arguments: &[Value]) -> Outcome {
    let [namespace, name] = stated(arguments)?;
    Ok(field_of(query(["v1", kind, namespace, name, ""]), "/data")?
        .to_string()
        .into())
}

fn claim(arguments: &[Value]) -> Result<Query, String> {
    let [name] = stated(arguments)?;
    Ok(query([
        "cluster.open-cluster-management.io/v1alpha1",
        "ClusterClaim",
        "",
        name,
        "",
    ]))
}

pub fn required_claim(arguments: &[Value]) -> Outcome {
    Ok(string_or_empty(&field_of(
        claim(arguments)?,
        "/spec/value",
    )?))
}

pub fn optional_claim(arguments: &[Value]) -> Outcome {
    match ask(claim(arguments)?)?.first() {
        Some(claim) => Ok(string_or_empty(&parse(claim)?["spec"]["value"])),
        None => Ok("".into()),
    }
}

pub fn any(arguments: &[Value]) -> Outcome {
    let (target, selectors) = arguments
        .split_at_checked(4)
        .ok_or("takes apiVersion, kind, namespace and name")?;
    let [api_version, kind, namespace, name] = texts(target)?;
    if api_version.is_empty() || kind.is_empty() {
        return Err("apiVersion and kind must not be empty".into());
    }
    if name.is_empty() {
        let selector = nonblank(selectors)?.join(",");
        let objects = ask(query([api_version, kind, namespace, "", &selector]))?;
        return list(&objects, |_| true);
    }
    match ask(query([api_version, kind, namespace, name, ""]))?.first() {
        Some(object) => Ok(from_json(&parse(object)?)),
        None => Ok(Value::Map([].into())),
    }
}

fn nonblank(arguments: &[Value]) -> Result<Vec<&str>, String> {
    arguments
        .iter()
        .map(|argument| text(argument).map(str::trim))
        .filter(|text| *text != Ok(""))
        .collect()
}

/// The Nodes that have all these roles.
fn nodes_query(roles: &[&str]) -> Result<Query, String> {
    if roles.is_empty() {
        return Err("takes at least one role".into());
    }
    let selector: Vec<_> = roles.iter().map(|role| format!("{ROLE}{role}")).collect();
    Ok(query(["v1", "Node", "", "", &selector.join(",")]))
}

/// Any Node may be a `worker` too.
fn has_no_other_role(node: &Json, roles: &[&str]) -> bool {
    let Some(labels) = node["metadata"]["labels"].as_object() else {
        return true;
    };
    let mut its_roles = labels.keys().filter_map(|label| label.strip_prefix(ROLE));
    its_roles.all(|role| role == "worker" || roles.contains(&role))
}

pub fn nodes_with_roles(arguments: &[Value]) -> Outcome {
    let roles = nonblank(arguments)?;
    list(&ask(nodes_query(&roles)?)?, |node| {
        has_no_other_role(node, &roles)
    })
}

pub fn has_nodes_with_roles(arguments: &[Value]) -> Outcome {
    let roles = nonblank(arguments)?;
    let query = Query {
        metadata_only: true,
        ..nodes_query(&roles)?
    };
    for node in ask(query)?.iter() {
        if has_no_other_role(&parse(node)?, &roles) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}
