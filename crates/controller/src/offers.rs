//! Asks the package server what the catalogs offer. It cannot be watched, so it is asked again when a catalog changes.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use plangate_api::{Kind, Name, catalog::PackageManifest};
use plangate_policy::{Aim, Answered, Availability, OfferKey, State};
use tokio::time::{Instant, timeout};

use crate::{
    backoff::Backoff,
    cache::{Cache, Entry},
    client::{Client, Error, Path, read_or_warn},
    context::Context,
};

/// The package server learns of a catalog's change on its own, and can be slower than we are.
const LOOK_AGAIN: [Duration; 4] = [
    Duration::ZERO,
    Duration::from_secs(2),
    Duration::from_secs(10),
    Duration::from_secs(45),
];
/// For more packages than this, one list of the whole catalog is cheaper than a request for each.
const ASKED_BY_NAME: usize = 8;
/// A package server that has just started offers nothing yet. After about a minute, a missing package is taken to be missing.
const TRIES_FOR_MISSING: u32 = 8;

/// Longer than one list may take.
const LONGEST_WAIT: Duration = Duration::from_secs(75);

/// The questions that one list can answer: an [`OfferKey`] without its package.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Shelf(OfferKey);

impl Shelf {
    fn of(key: &OfferKey) -> Self {
        Self(OfferKey {
            package: String::new(),
            ..key.clone()
        })
    }

    fn holds(&self, key: &OfferKey) -> bool {
        (&key.namespace, &key.source, key.local_only)
            == (&self.0.namespace, &self.0.source, self.0.local_only)
    }
}

#[derive(Default)]
pub(crate) struct ShelfState {
    /// When to ask about every package again.
    refreshes: Vec<Instant>,
    /// What failed or was missing, and when to ask about it again.
    retry: Option<(Instant, HashSet<OfferKey>)>,
    backoff: Backoff,
    /// What a pass waits for.
    urgent: HashSet<OfferKey>,
    /// By package: the latest moment that the last try speaks for. One that failed speaks for its whole length.
    tried: HashMap<String, Instant>,
}

/// Whether the package server was asked at `as_of` or later, with an answer or without.
pub(crate) fn was_asked(cache: &Cache, key: &OfferKey, as_of: Instant) -> bool {
    cache
        .shelves
        .get(&Shelf::of(key))
        .and_then(|state| state.tried.get(&key.package))
        .is_some_and(|at| *at >= as_of)
}

pub(crate) fn ask_now(cache: &mut Cache, context: &Context, key: &OfferKey) {
    cache
        .shelves
        .entry(Shelf::of(key))
        .or_default()
        .urgent
        .insert(key.clone());
    reconsider(context, key);
}

/// Returns once [`was_asked`] holds.
pub(crate) async fn confirm(
    context: &Context,
    key: &OfferKey,
    as_of: Instant,
) -> Result<(), Error> {
    let asked = async {
        ask_now(&mut context.cache.lock(), context, key);
        loop {
            let answered = context.packages_read.notified();
            let is_done = {
                let cache = context.cache.lock();
                // The policy may have gone meanwhile.
                was_asked(&cache, key, as_of)
                    || !cache.offers.contains_key(key) && !is_awaited(&cache, key)
            };
            if is_done {
                return;
            }
            answered.await;
        }
    };
    timeout(LONGEST_WAIT, asked)
        .await
        .map_err(|_| Error::Unmet("the package server has not been asked in time".into()))
}

fn is_awaited(cache: &Cache, key: &OfferKey) -> bool {
    cache
        .policies
        .values()
        .any(|entry| entry.reading.offer_key.as_ref() == Some(key))
}

/// Some policy has started or ceased to need this answer.
pub(crate) fn reconsider(context: &Context, key: &OfferKey) {
    context.shelves.push(Shelf::of(key));
}

pub(crate) fn catalog_changed(cache: &mut Cache, context: &Context, catalog: &Name) {
    for (shelf, state) in cache
        .shelves
        .iter_mut()
        .filter(|(shelf, _)| shelf.0.covers(catalog))
    {
        state.refreshes = LOOK_AGAIN.map(|wait| Instant::now() + wait).into();
        context.shelves.push(shelf.clone());
    }
}

/// Answers these questions with as few requests as it can.
pub async fn fetch_offers(
    client: &Client,
    keys: impl IntoIterator<Item = OfferKey>,
) -> Vec<(OfferKey, Result<Availability, Error>)> {
    let mut shelves = BTreeMap::<_, BTreeMap<_, _>>::new();
    for key in keys {
        shelves
            .entry(Shelf::of(&key))
            .or_default()
            .insert(key.package, Ok(Vec::new()));
    }
    let mut answers = Vec::new();
    for (Shelf(shelf), mut packages) in shelves {
        let selector = [
            shelf.source.as_ref().map(|s| format!("catalog={s}")),
            shelf
                .local_only
                .then(|| format!("catalog-namespace={}", shelf.namespace)),
        ];
        let selector = selector.into_iter().flatten().collect::<Vec<_>>().join(",");
        let all = Path::all(Kind::PackageManifest, &shelf.namespace);
        let all = if selector.is_empty() {
            all
        } else {
            all.with("labelSelector", &selector)
        };
        let paths = if packages.len() > ASKED_BY_NAME {
            vec![all.heavy()]
        } else {
            packages
                .keys()
                .map(|name| all.clone().named(name))
                .collect()
        };
        for path in paths {
            let keep = |item: &str| {
                let Some(PackageManifest { meta, status }) = read_or_warn(item) else {
                    return;
                };
                if let Some(Ok(offers)) = packages
                    .get_mut(&meta.name)
                    .filter(|_| shelf.covers(&status.catalog()))
                {
                    offers.push(status);
                }
            };
            if let Err(error) = client.list_raw(&path, usize::MAX, keep).await {
                packages
                    .values_mut()
                    .for_each(|answer| *answer = Err(error.clone()));
                break;
            }
        }
        answers.extend(packages.into_iter().map(|(package, answer)| {
            let known = answer.map(|mut offers| {
                offers.sort_by_key(|offer| offer.catalog());
                offers.shrink_to_fit();
                Availability::Known(offers)
            });
            (
                OfferKey {
                    package,
                    ..shelf.clone()
                },
                known,
            )
        }));
    }
    answers
}

pub(crate) async fn refresh(context: Arc<Context>, shelf: Shelf) {
    let keys = due(&mut context.cache.lock(), &shelf);
    let (began, asked) = (Instant::now(), context.client.now());
    let answers = fetch_offers(&context.client, keys).await;
    context.packages_read.notify_waiters();
    let mut cache = context.cache.lock();
    let (mut changed, mut renewed) = (HashSet::new(), HashSet::new());
    let (mut again, mut failure) = (HashSet::new(), None);
    for (key, answer) in answers {
        let tried = if answer.is_ok() {
            began
        } else {
            Instant::now()
        };
        cache
            .shelves
            .entry(shelf.clone())
            .or_default()
            .tried
            .insert(key.package.clone(), tried);
        let known = cache.offers.get(&key).map(|known| &known.availability);
        let availability = match answer {
            Ok(availability) => availability,
            Err(error) => {
                again.insert(key.clone());
                let failed = Availability::Failed(failure.insert(error).to_string());
                // An outage takes nothing away.
                if matches!(known, Some(Availability::Known(_))) {
                    continue;
                }
                failed
            }
        };
        if availability == Availability::Known(Vec::new()) {
            again.insert(key.clone());
        }
        if known == Some(&availability) {
            &mut renewed
        } else {
            &mut changed
        }
        .insert(key.clone());
        cache.offers.insert(
            key,
            Answered {
                availability,
                asked,
            },
        );
    }
    let users = |keys: &HashSet<OfferKey>, entry: &Entry| {
        entry
            .reading
            .offer_key
            .as_ref()
            .is_some_and(|key| keys.contains(key))
    };
    let concerned: Vec<_> = cache
        .policies
        .values()
        // The same answer says more about a waiting CSV when it is newer than the offer.
        .filter(|entry| {
            users(&changed, entry)
                || (users(&renewed, entry) && entry.status().pending_csv.is_some())
        })
        .map(|e| (e.reading.name.clone(), e.home().to_owned()))
        .collect();
    let needed = cache
        .policies
        .values()
        .any(|entry| users(&again, entry) && lacks_defaults(entry));
    for (policy, home) in concerned {
        cache.relocate(&context, &policy);
        context.passes.push(home);
    }
    if let Some(error) = &failure {
        context.metrics.error("packages");
        tracing::warn!(error = ?error.to_string(), "cannot read the catalogs' packages; fully stated policies go on without them");
    }
    let Some(state) = cache.shelves.get_mut(&shelf) else {
        return;
    };
    if !again.is_empty()
        && (failure.is_some() || needed || state.backoff.failures < TRIES_FOR_MISSING)
    {
        let wait = state
            .backoff
            .next()
            .max(failure.as_ref().map_or(Duration::ZERO, Error::retry_after));
        again.extend(state.retry.take().into_iter().flat_map(|(_, keys)| keys));
        state.retry = Some((Instant::now() + wait, again));
    } else if again.is_empty() && state.retry.is_none() {
        state.backoff = Backoff::default();
    }
    let next = state
        .refreshes
        .iter()
        .copied()
        .chain(state.retry.as_ref().map(|(at, _)| *at))
        .min();
    next.into_iter()
        .for_each(|at| context.shelves.push_at(shelf.clone(), at));
}

/// Drops the answers that nobody needs any more, and returns the questions to ask now.
fn due(cache: &mut Cache, shelf: &Shelf) -> Vec<OfferKey> {
    let Cache {
        policies,
        offers,
        shelves,
        ..
    } = cache;
    let wanted: HashSet<_> = policies
        .values()
        .filter_map(|entry| entry.reading.offer_key.as_ref())
        .filter(|key| shelf.holds(key))
        .collect();
    offers.retain(|key, _| !shelf.holds(key) || wanted.contains(key));
    if wanted.is_empty() {
        shelves.remove(shelf);
        return Vec::new();
    }
    let (state, now) = (shelves.entry(shelf.clone()).or_default(), Instant::now());
    let everything = state.refreshes.extract_if(.., |at| *at <= now).count() > 0;
    let mut retried = state
        .retry
        .take_if(|(at, _)| *at <= now)
        .map(|(_, keys)| keys)
        .unwrap_or_default();
    retried.extend(state.urgent.drain());
    let packages: HashSet<_> = wanted.iter().map(|key| &key.package).collect();
    state.tried.retain(|package, _| packages.contains(package));
    wanted
        .into_iter()
        .filter(|key| everything || retried.contains(key) || !offers.contains_key(key))
        .cloned()
        .collect()
}

fn lacks_defaults(entry: &Entry) -> bool {
    let unstated = matches!(&entry.reading.state, State::Valid(intent) if {
        let wanted = &intent.rules.subscription;
        wanted.channel.is_none() || wanted.source.is_none() || wanted.source_namespace.is_none()
    });
    entry.reading.namespace == Aim::Unstated || (unstated && entry.status().installed_csv.is_none())
}
