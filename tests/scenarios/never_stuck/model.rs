//! Random namespaces, and a naive statement of what may be left undone in them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use plangate_tests::*;

/// The version of a minor number.
fn version(minor: usize) -> String {
    format!("1.{minor}.0")
}

pub struct Release {
    /// The catalog update that brings it; 0 is the first content.
    pub update: usize,
    /// Whether it can be reached from every earlier release.
    skips: bool,
    /// The least minor number of each required operator, by index.
    requires: Vec<(usize, usize)>,
}

pub struct Operator {
    pub package: Package,
    /// By minor number.
    pub releases: Vec<Release>,
    /// The minor numbers that its policy allows; `None` for an operator without a policy.
    pub allowed: Option<BTreeSet<usize>>,
    as_range: bool,
    from_the_start: bool,
}

pub struct Model(pub Vec<Operator>);

/// The minor number of each operator, by index.
pub type Versions = BTreeMap<usize, usize>;

impl std::fmt::Display for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        for (index, operator) in self.0.iter().enumerate() {
            let releases: Vec<_> = operator
                .releases
                .iter()
                .map(|r| (r.update, r.skips, &r.requires))
                .collect();
            writeln!(
                f,
                "op{index} allows {:?} of (update, skips, requires) {releases:?}",
                operator.allowed
            )?;
        }
        Ok(())
    }
}

pub const UPDATES: usize = 2;

impl Model {
    /// OLM fails a whole namespace when a first install cannot be resolved, which no approver can
    /// mend. So only upgrades raise their requirements, and only those of operators whose policy
    /// starts them at 1.0.0.
    pub fn random(rng: &mut Rng, ctx: &TestContext) -> Self {
        let count = rng.usize(3..=8);
        let operator = |index: usize| {
            let (has_policy, from_the_start) = (index < 2 || rng.f32() < 0.8, rng.bool());
            let needs: Vec<_> = (index + 1..count)
                .filter(|_| rng.f32() < 1.0 / (count - index) as f32)
                .collect();
            let mut updates: Vec<_> = (0..rng.usize(0..=3))
                .map(|_| rng.usize(0..=UPDATES))
                .chain([0])
                .collect();
            updates.sort();
            let raised_from = if has_policy && from_the_start {
                rng.usize(1..=4)
            } else {
                usize::MAX
            };
            let release = |(minor, update)| Release {
                update,
                skips: rng.f32() < 0.3,
                requires: needs
                    .iter()
                    .map(|other| (*other, usize::from(minor >= raised_from)))
                    .collect(),
            };
            let releases: Vec<_> = updates.into_iter().enumerate().map(release).collect();
            let allowed = has_policy.then(|| {
                (0..4)
                    .filter(|minor| *minor == 0 || rng.f32() < 0.7)
                    .collect()
            });
            let package = Package::new(ctx.unique(&format!("op{index}")));
            Operator {
                package,
                releases,
                allowed,
                as_range: rng.bool(),
                from_the_start,
            }
        };
        Self((0..count).map(operator).collect())
    }

    pub fn bundles(&self, update: usize) -> Vec<Bundle> {
        let mut bundles = Vec::new();
        for operator in &self.0 {
            for (minor, release) in operator
                .releases
                .iter()
                .enumerate()
                .filter(|(_, release)| release.update == update)
            {
                let mut bundle = operator.package.bundle(&version(minor));
                bundle.skip_range =
                    (release.skips && minor > 0).then(|| format!("<{}", version(minor)));
                bundles.push(
                    release
                        .requires
                        .iter()
                        .fold(bundle, |bundle, (other, least)| {
                            bundle.requires(
                                &self.0[*other].package,
                                &format!(">={}", version(*least)),
                            )
                        }),
                );
            }
        }
        bundles
    }

    pub fn policy(&self, ctx: &TestContext, index: usize) -> Option<Value> {
        let operator = &self.0[index];
        let versions: Vec<_> = operator
            .allowed
            .as_ref()?
            .iter()
            .copied()
            .map(version)
            .collect();
        let policy = match operator.as_range {
            true => ctx
                .policy(&operator.package)
                .spec(json!({"versionRange": versions.join(" || ")})),
            false => ctx.pinned(
                &operator.package,
                &versions.iter().map(String::as_str).collect::<Vec<_>>(),
            ),
        };
        let start = operator
            .from_the_start
            .then(|| operator.package.csv(&version(0)));
        Some(crate::splitting(policy).spec(json!({"subscription": {"startingCSV": start}})))
    }

    /// The index and minor number of a CSV.
    pub fn identify(&self, csv: &str) -> Option<(usize, usize)> {
        let releases = self
            .0
            .iter()
            .enumerate()
            .flat_map(|(index, o)| (0..o.releases.len()).map(move |minor| (index, minor)));
        releases
            .into_iter()
            .find(|(index, minor)| self.0[*index].package.csv(&version(*minor)) == csv)
    }

    pub fn allows(&self, index: usize, minor: usize) -> bool {
        self.0[index]
            .allowed
            .as_ref()
            .is_some_and(|allowed| allowed.contains(&minor))
    }

    fn requirements(&self, index: usize, minor: usize) -> &[(usize, usize)] {
        &self.0[index].releases[minor].requires
    }

    /// Whether some release requires more than this operator's first version.
    pub fn must_ever_upgrade(&self, index: usize) -> bool {
        self.0
            .iter()
            .flat_map(|operator| &operator.releases)
            .any(|release| release.requires.contains(&(index, 1)))
    }

    pub fn is_whole(&self, versions: &Versions) -> bool {
        let mut all = versions
            .iter()
            .flat_map(|(index, minor)| self.requirements(*index, *minor));
        all.all(|(other, least)| versions.get(other).is_some_and(|minor| minor >= least))
    }

    /// Any part of an offer that is allowed and leaves every requirement met, found by trying them
    /// all.
    pub fn installable_part(&self, installed: &Versions, offered: &Versions) -> Option<Versions> {
        let subset = |mask: u32| {
            offered
                .iter()
                .enumerate()
                .filter(move |(bit, _)| mask >> bit & 1 == 1)
        };
        (1..1 << offered.len())
            .map(|mask| {
                subset(mask)
                    .map(|(_, (i, m))| (*i, *m))
                    .collect::<Versions>()
            })
            .find(|part| {
                // Requirements point only to higher indexes, so a chain of them cannot justify
                // itself.
                let is_required = |index| {
                    part.iter().any(|(by, minor)| {
                        self.requirements(*by, *minor)
                            .iter()
                            .any(|(other, _)| *other == index)
                    })
                };
                let allowed = |(index, minor): (&usize, &usize)| match self.0[*index].allowed {
                    Some(_) => self.allows(*index, *minor),
                    None => is_required(*index),
                };
                part.iter().all(allowed)
                    && self.is_whole(
                        &installed
                            .iter()
                            .chain(part)
                            .map(|(i, m)| (*i, *m))
                            .collect(),
                    )
            })
    }

    /// What the catalog alone shows to be overdue, whatever OLM offers: this is how a wedged
    /// namespace is told.
    pub fn overdue(&self, installed: &Versions) -> Option<(usize, usize)> {
        self.0
            .iter()
            .enumerate()
            .filter(|(_, operator)| operator.allowed.is_some())
            .find_map(|(index, operator)| {
                let Some(&current) = installed.get(&index) else {
                    return Some((index, 0));
                };
                let mut later = (current + 1..operator.releases.len()).rev();
                let next =
                    later.find(|minor| *minor == current + 1 || operator.releases[*minor].skips)?;
                self.installable_part(installed, &[(index, next)].into())
                    .map(|_| (index, next))
            })
    }
}
