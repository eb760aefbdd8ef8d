//! The arguments of `diff`, and its two ways to find what to compare.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ValueEnum, ValueHint};
use plangate_api::{review::ReviewClass, text::list};
use plangate_bundle::{Comparison, Layout, Targets, compare};
use serde_json::json;

use super::folders::read_bundle;
use super::pending;
use crate::inquiry::Inquiry;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  plangate diff -n openshift-operators acorn
  plangate diff -A -o markdown
  plangate diff --from acorn/1.0.0 --to acorn/1.1.0 --fail-on SensitivePermissions,CRDVersions

Exit status: 0 compared, 1 a class of --fail-on is found, 2 a bundle could not be read.")]
pub struct Args {
    /// Only the waiting upgrades with a plan, CSV, package or Subscription of this name
    #[arg(conflicts_with = "from")]
    name: Option<String>,
    /// Compare two folders, in place of waiting upgrades. This is the older bundle: a folder of
    /// manifests, or a folder that has manifests/
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, requires = "to", conflicts_with = "Inquiry")]
    from: Option<PathBuf>,
    /// The newer bundle
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, requires = "from")]
    to: Option<PathBuf>,
    /// How to print the changes
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit with 1 if an upgrade has a change of one of these review classes
    #[arg(long, value_name = "CLASSES", value_delimiter = ',', value_parser = review_class)]
    fail_on: Vec<ReviewClass>,
    #[command(flatten)]
    inquiry: Inquiry,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

fn review_class(text: &str) -> Result<ReviewClass, String> {
    let mut classes = ReviewClass::ALL.into_iter();
    classes
        .find(|class| class.to_string().eq_ignore_ascii_case(text))
        .ok_or_else(|| format!("the classes are {}", list(ReviewClass::ALL)))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    match args.from.as_deref().zip(args.to.as_deref()) {
        Some((from, to)) => folders(args, from, to),
        None => waiting(args),
    }
}

fn folders(args: &Args, from: &Path, to: &Path) -> Result<ExitCode> {
    let read = |folder: &Path| read_bundle(folder).with_context(|| folder.display().to_string());
    let comparison = compare(&read(from)?, &read(to)?, Targets::Unknown);
    output::emit(match args.output {
        Format::Text => comparison.to_text(),
        Format::Markdown => comparison.to_markdown(),
        Format::Json => output::json(&comparison)?,
    })?;
    Ok(exit_code(args, [&comparison]))
}

fn waiting(args: &Args) -> Result<ExitCode> {
    let mut gathered = args.inquiry.gather(None)?.with_inspections()?;
    let upgrades = pending::find(&mut gathered, args.name.as_deref())?;
    let laid_out = |layout| {
        let reports: Vec<_> = upgrades.iter().map(|it| it.lay_out(layout)).collect();
        reports.join("\n")
    };
    output::emit(match args.output {
        Format::Text => laid_out(Layout::Text),
        Format::Markdown => laid_out(Layout::Markdown),
        Format::Json => output::json(&json!({"upgrades": upgrades}))?,
    })?;
    if upgrades.is_empty() {
        let named = args
            .name
            .as_ref()
            .map(|name| format!(" that has to do with {name}"));
        let place = gathered
            .question
            .namespace
            .map(|name| format!(" in namespace {name}; -A looks in all"));
        let (named, place) = (named.unwrap_or_default(), place.unwrap_or_default());
        output::note("note", format!("no upgrade{named} waits{place}"));
    }
    if upgrades.iter().any(|it| it.comparison.is_none()) {
        return Ok(ExitCode::from(2));
    }
    Ok(exit_code(
        args,
        upgrades.iter().flat_map(|it| &it.comparison),
    ))
}

fn exit_code<'a>(args: &Args, comparisons: impl IntoIterator<Item = &'a Comparison>) -> ExitCode {
    let mut found = comparisons.into_iter().flat_map(|it| &it.review);
    if found.any(|class| args.fail_on.contains(class)) {
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
