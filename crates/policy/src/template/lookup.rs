//! The functions that read the cluster.

use std::sync::Arc;

use gtmpl_ng::Value;
use serde_json::Value as Json;

use super::values::{Outcome, from_json, text, texts};
use super::{Answer, Query, Secrets, limits, session};

const ROLE: &str = "node-role.kubernetes.io/";

fn query([api_version, kind, namespace, name, selector]: [&str; 5]) -> Query {
    Query {
        api_version: api_version.into(),
        kind: kind.into(),
        namespace: namespace.into(),
        name: name.into(),
        selector: selector.into(),
    }
}

fn ask(query: Query) -> Result<Arc<Vec<Json>>, String> {
    session::with(|session| {
        if let Some(objects) = session.answers.get(&query) {
            return Ok(Arc::clone(objects));
        }
        let is_secret = ["secret", "secrets"].contains(&query.kind.trim().to_lowercase().as_str());
        if is_secret && session.secrets == Secrets::Refused {
            return Err("only subscription.config may read a Secret, since other fields are shown in status".into());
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
                Err(cause)
            }
        }
    })
}

/// The value at `pointer` in an object that must exist.
fn field_of(query: Query, pointer: &str) -> Result<Json, String> {
    let place = if query.namespace.is_empty() {
        String::new()
    } else {
        format!(" in namespace {:?}", query.namespace)
    };
    let missing = format!("{} {:?} does not exist{place}", query.kind, query.name);
    match ask(query)?.first() {
        Some(object) => Ok(object.pointer(pointer).cloned().unwrap_or_default()),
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

fn list<'a>(objects: impl IntoIterator<Item = &'a Json>) -> Value {
    Value::Map(
        [(
            "items".to_owned(),
            Value::Array(objects.into_iter().map(from_json).collect()),
        )]
        .into(),
    )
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
    Ok(ask(claim(arguments)?)?
        .first()
        .map_or("".into(), |claim| string_or_empty(&claim["spec"]["value"])))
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
        return Ok(list(
            ask(query([api_version, kind, namespace, "", &selector]))?.iter(),
        ));
    }
    let objects = ask(query([api_version, kind, namespace, name, ""]))?;
    Ok(objects
        .first()
        .map_or_else(|| Value::Map([].into()), from_json))
}

fn nonblank(arguments: &[Value]) -> Result<Vec<&str>, String> {
    arguments
        .iter()
        .map(|argument| text(argument).map(str::trim))
        .filter(|text| *text != Ok(""))
        .collect()
}

/// Gives `answer` the Nodes that have all these roles, and no other but `worker`.
fn with_nodes(arguments: &[Value], answer: fn(Vec<&Json>) -> Value) -> Outcome {
    let roles = nonblank(arguments)?;
    if roles.is_empty() {
        return Err("takes at least one role".into());
    }
    let selector: Vec<_> = roles.iter().map(|role| format!("{ROLE}{role}")).collect();
    let nodes = ask(query(["v1", "Node", "", "", &selector.join(",")]))?;
    let has_no_other_role = |node: &&Json| {
        let labels = node["metadata"]["labels"]
            .as_object()
            .into_iter()
            .flat_map(|labels| labels.keys());
        labels
            .filter_map(|label| label.strip_prefix(ROLE))
            .all(|role| role == "worker" || roles.contains(&role))
    };
    Ok(answer(nodes.iter().filter(has_no_other_role).collect()))
}

pub fn nodes_with_roles(arguments: &[Value]) -> Outcome {
    with_nodes(arguments, |nodes| list(nodes))
}

pub fn has_nodes_with_roles(arguments: &[Value]) -> Outcome {
    with_nodes(arguments, |nodes| Value::Bool(!nodes.is_empty()))
}
