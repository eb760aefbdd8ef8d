//! The resolver on objects recorded from real OLM.

use std::fs;
use std::path::{Path, PathBuf};

use plangate_api::spec::{Dependencies, SharedPlans};
use plangate_api::yaml;
use plangate_resolver::{Action, Hold, Rules};

use crate::world::{World, approved, open, within, words};

const RECORDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/recordings");

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

fn is_step(path: &Path, step: &str) -> bool {
    path.file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .starts_with(step)
}

fn load(path: &Path) -> World {
    let list = yaml::parse(&fs::read_to_string(path).unwrap()).unwrap();
    World {
        objects: list["items"].as_array().cloned().unwrap_or_default(),
        ..World::default()
    }
}

/// `policies` is a list of `package`, `package=range`, `package:None` or `package:Follow`.
fn recording(name: &str, policies: &str) -> World {
    let (scenario, step) = name.split_once('/').unwrap();
    let mut world = load(
        &entries(&Path::new(RECORDINGS).join(scenario))
            .find(|path| is_step(path, step))
            .unwrap(),
    );
    for policy in policies.split_whitespace() {
        let (policy, dependencies) = match policy.split_once(':') {
            Some((policy, word)) => (policy, serde_json::from_value(word.into()).unwrap()),
            None => (policy, Dependencies::Required),
        };
        let (package, rules) = policy
            .split_once('=')
            .map_or((policy, open()), |(name, range)| (name, within(range)));
        world.govern(
            package,
            Rules {
                dependencies,
                ..rules
            },
        );
    }
    world
}

#[test]
fn every_snapshot_is_read_and_nothing_is_approved_without_a_policy_or_against_one() {
    let snapshots: Vec<_> = entries(Path::new(RECORDINGS))
        .flat_map(|scenario| entries(&scenario))
        .filter(|path| is_step(path, "0") || is_step(path, "1"))
        .collect();
    assert!(snapshots.len() >= 221, "recordings are missing");
    for path in snapshots {
        let mut world = load(&path);
        let decision = world.decide();
        assert_eq!(decision.action(), None, "{path:?}");
        let unreadable = decision
            .plans
            .iter()
            .flat_map(|plan| plan.holds())
            .any(|(_, hold)| matches!(hold, Hold::Unreadable { .. }));
        // There the catalog and the image disagree on the CSV's name.
        assert!(
            !unreadable || path.parent().unwrap().ends_with("bundle-name-mismatch"),
            "{path:?}"
        );

        let mut packages: Vec<_> = decision
            .plans
            .iter()
            .flat_map(|plan| &plan.csvs)
            .flat_map(|csv| &csv.package)
            .collect();
        packages.sort();
        packages.dedup();
        packages
            .iter()
            .for_each(|package| world.govern(package, within("99")));
        assert_eq!(approved(&world.decide()), None, "{path:?}");
    }
}

/// Recording | policies | each waiting plan's verdicts, newest first, with `+` before the plan that
/// is approved.
const VERDICTS: &str = "
multi-together/03                      | acorn birch           | +policy policy
multi-together/03                      | acorn birch=1.0       | policy VersionNotAllowed
multi-together/03                      | acorn cedar           | policy NoPolicy
multi-sequential/03                    | acorn birch cedar     | +policy policy policy, policy policy, policy
multi-sequential/03                    | acorn birch cedar=9   | policy policy VersionNotAllowed, +policy policy, policy
multi-sequential/03                    | birch cedar           | NoPolicy policy policy, NoPolicy policy, NoPolicy
older-plan-avoids-upgrade/01           | acorn birch           | +policy policy, present policy
older-plan-avoids-upgrade/01           | acorn=1.0 birch       | VersionNotAllowed policy, +present policy
held-upgrade-new-subscription/02       | acorn birch           | +policy policy, policy
held-upgrade-new-subscription/02       | acorn=1.0 birch       | VersionNotAllowed policy, VersionNotAllowed
held-upgrade-new-subscription/02       | acorn birch=9         | policy VersionNotAllowed, +policy
stale-referenced-plan/02               | acorn birch           | Outdated present
stale-referenced-plan/02               | acorn=9 birch=9       | Outdated present
subscription-deleted-with-neighbour/03 | acorn cedar           |
subscription-deleted-with-neighbour/03 | acorn=9 cedar         |
duplicate-subscriptions/01             | acorn                 | DuplicateSubscriptions, DuplicateSubscriptions
duplicate-subscriptions/01             | acorn=9               | DuplicateSubscriptions, DuplicateSubscriptions
inline-mixed-dependency/01             | acorn                 | +policy dependency dependency
inline-mixed-dependency/01             | acorn:None            | policy DependencyNotAllowed DependencyNotAllowed
dep-chain/01                           | acorn                 | +policy dependency dependency
dep-chain/01                           | acorn cedar=9         | policy dependency VersionNotAllowed
dep-chain/01                           | acorn=9               | VersionNotAllowed DependencyNotAllowed DependencyNotAllowed
dep-constraint-all-of-two/01           | acorn                 |
dep-constraint-all-of-two/01           | acorn=9               |
dep-constraint-bare-not/02             | maple birch           | +policy policy, policy
dep-constraint-bare-not/02             | maple                 | NoPolicy policy, +policy
dep-constraint-bare-not/02             | maple=9 birch         | policy VersionNotAllowed, VersionNotAllowed
dep-constraints/01                     | acorn                 | policy dependency dependency NoPolicy
dep-constraints/01                     | acorn:None            | policy DependencyNotAllowed DependencyNotAllowed NoPolicy
dep-cycle/01                           | acorn                 | +policy dependency
dep-cycle/01                           | acorn=9               | VersionNotAllowed DependencyNotAllowed
dep-generated-subscription-deleted/04  | acorn                 | +policy dependency
dep-generated-subscription-deleted/04  | acorn=1.0             | VersionNotAllowed dependency
dep-gvk/01                             | acorn                 | +policy dependency
dep-gvk/01                             | acorn:None            | policy DependencyNotAllowed
dep-must-upgrade-first/03              | acorn birch           | +policy policy
dep-must-upgrade-first/03              | acorn birch=1.1       | policy VersionNotAllowed
dep-other-channel/02                   | acorn birch           | +policy policy, policy Outdated
dep-other-channel/02                   | acorn                 | policy NoPolicy, policy Outdated
dep-own-subscription/02                | acorn birch           | +policy policy dependency
dep-own-subscription/02                | acorn                 | policy NoPolicy dependency
dep-own-subscription/02                | acorn birch=1.0       | policy VersionNotAllowed dependency
dep-package/01                         | acorn                 | +policy dependency
dep-package/01                         | acorn:None            | policy DependencyNotAllowed
dep-package/05                         | acorn=1.0:Follow      | +dependency
dep-package/05                         | acorn=1.0             | DependencyNotAllowed
dep-package/05                         | acorn                 | +neighbor
dep-package/05                         | acorn:Follow birch=1.1 | VersionNotAllowed
dep-upgrade-not-needed/02              | acorn birch           | +policy policy, policy
dep-upgrade-not-needed/02              | acorn birch=1.0       | policy VersionNotAllowed, VersionNotAllowed
";

#[test]
fn each_recording_gets_its_verdicts_under_allowing_and_refusing_policies() {
    for row in VERDICTS.trim().lines() {
        let [name, policies, expected] = row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let decision = recording(name, policies).decide();
        let sign = |plan: &str| {
            if approved(&decision) == Some(plan) {
                "+"
            } else {
                ""
            }
        };
        let found: Vec<_> = decision
            .plans
            .iter()
            .map(|plan| format!("{}{}", sign(&plan.name), words(plan)))
            .collect();
        assert_eq!(found.join(", "), expected, "{name} under {policies}");
    }
}

#[test]
fn a_recorded_plan_is_split_unless_the_allowed_part_needs_the_held_one() {
    for (name, allowed, held, expected) in [
        (
            "held-upgrade-new-subscription/02",
            "birch",
            "acorn=1.0",
            Some("birch.v1.0.0"),
        ),
        (
            "dep-upgrade-not-needed/02",
            "acorn",
            "birch=1.0",
            Some("acorn.v1.0.0"),
        ),
        ("dep-must-upgrade-first/03", "acorn", "birch=1.1", None),
        ("split-with-dependency/03", "birch", "acorn=1.0", None),
    ] {
        let mut world = recording(name, held);
        world.govern(
            allowed,
            Rules {
                shared_plans: SharedPlans::Split,
                ..open()
            },
        );
        let part = match world.decide().action().cloned() {
            Some(Action::Split { grants, .. }) => {
                Some(grants.into_iter().map(|(csv, _)| csv).collect::<String>())
            }
            None => None,
            other => panic!("{name}: {other:?}"),
        };
        assert_eq!(part.as_deref(), expected, "{name}");
    }
}
