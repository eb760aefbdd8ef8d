use plangate_resolver::range::{MAX_LENGTH, VersionRange};
use semver::Version;

fn range(text: &str) -> VersionRange {
    text.parse()
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn small_versions() -> impl Iterator<Item = Version> {
    (0..125).map(|n| Version::new(n / 25, n / 5 % 5, n % 5))
}

#[test]
fn a_range_holds_the_versions_that_it_spells() {
    for (text, inside, outside) in [
        (
            ">=1.4 <1.7 !=1.5.2",
            "1.4.0 1.5.1 1.6.99",
            "1.3.9 1.5.2 1.5.2-1 1.7.0",
        ),
        ("1.2.3", "1.2.3 1.2.3-rhodf 1.2.3+5", "1.2.4 1.2.2 1.3.0"),
        ("1.10", "1.10.0 1.10.7", "1.1.0 1.11.0"),
        ("4.14.x", "4.14.0-1 4.14.3-rhodf", "4.15.0-0 4.13.9"),
        ("<4.15", "4.14.99", "4.15.0-202401151553 4.15.0"),
        (">=4.15", "4.15.0-202401151553", "4.14.99"),
        (">1.2.3", "1.2.4-0", "1.2.3 1.2.3+1"),
        ("1.x || >=3.1, <3.2", "1.9.9 3.1.4", "2.0.0 3.2.0"),
        (">=1.0.0-rc.2", "1.0.0-rc.2 1.0.0-rc.10 1.0.0", "1.0.0-rc.1"),
        (
            "4.14.3-rhodf",
            "4.14.3-rhodf 4.14.3-rhodf+1",
            "4.14.3 4.14.3-other",
        ),
        ("!=3.2.1+0.17.p", "3.2.1 3.2.1+0.18.p", "3.2.1+0.17.p"),
        ("~1.2.3-rc.2", "1.2.3-rc.2 1.2.9", "1.2.3-rc.1 1.3.0-0"),
        ("*", "0.0.0-0 99.0.0", ""),
        ("^18446744073709551615", "18446744073709551615.1.0", "1.0.0"),
    ] {
        for (versions, expected) in [(inside, true), (outside, false)] {
            for version in versions.split_whitespace() {
                assert_eq!(
                    range(text).contains(&version.parse().unwrap()),
                    expected,
                    "{version} in {text}"
                );
            }
        }
    }
}

#[test]
fn each_shorthand_means_the_same_as_its_bounds() {
    for (short, bounds) in [
        ("1.2.x", ">=1.2.0, <1.3.0"),
        ("=v1.2.*", ">=1.2.0, <1.3.0"),
        ("1.X.X", ">=1.0.0, <2.0.0"),
        (">= 1.2.x", ">=1.2.0"),
        ("<= 2.x", "<3.0.0"),
        (">1.2", ">=1.3.0"),
        ("!=1.2", "<1.2.0 || >=1.3.0"),
        ("=>1 =<2", ">=1.0.0 <3.0.0"),
        (">=1<2", ">=1.0.0 <2.0.0"),
        ("~1.2.3", ">=1.2.3, <1.3.0"),
        ("~>1.2.3", ">=1.2.3, <1.3.0"),
        ("~1", ">=1.0.0, <2.0.0"),
        ("~2.3", ">=2.3.0, <2.4.0"),
        ("~1.x", ">=1.0.0, <2.0.0"),
        ("^1.2.3", ">=1.2.3, <2.0.0"),
        ("^1.2.x", ">=1.2.0, <2.0.0"),
        ("^2.x", ">=2.0.0, <3.0.0"),
        ("^0.2.3", ">=0.2.3 <0.3.0"),
        ("^0.2", ">=0.2.0 <0.3.0"),
        ("^0.0.3", ">=0.0.3 <0.0.4"),
        ("^0.0", ">=0.0.0 <0.1.0"),
        ("^0", ">=0.0.0 <1.0.0"),
        ("\t>=1,\u{a0}<2\n", ">=1.0.0 <2.0.0"),
    ] {
        for version in small_versions() {
            assert_eq!(
                range(short).contains(&version),
                range(bounds).contains(&version),
                "{version} in {short}"
            );
        }
    }
}

#[test]
fn a_mistake_is_named() {
    for (text, problem) in [
        ("", "is empty"),
        (" , ", "is empty"),
        ("1.x ||", "a comparison on each side"),
        ("1.x | 2.x", "\"|\" is not an operator"),
        (">=1 && <2", "\"&&\" is not an operator"),
        ("==1.2", "\"==\" is not an operator"),
        (">=1 <", "\"<\" needs a version"),
        ("1.2 - 1.4", ">=A <=B"),
        ("1.2-1.4", "needs all three numbers"),
        ("1.x.3", "number after a wildcard"),
        ("1.2.3.4", "not a version"),
        ("1.", "not a version"),
        ("etcd.v1.2.3", "not a version"),
        ("≥1.2", "not a version"),
        ("99999999999999999999", "not a version"),
        (&"1 ".repeat(MAX_LENGTH), "longer than 1024 bytes"),
    ] {
        let error = text.parse::<VersionRange>().unwrap_err().to_string();
        assert!(error.contains(problem), "{text}: {error}");
    }
}

#[test]
fn a_range_is_shown_as_it_was_written() {
    assert_eq!(range(">= v1.4,<1.7").to_string(), ">= v1.4,<1.7");
}

#[test]
fn ranges_are_told_from_csv_names() {
    for text in [
        ">=1.2",
        "1.2.x",
        "v1.2.3",
        "4.14",
        "etcd.v1.*",
        "etcd.v1.x",
        "etcd >=1",
        "<",
    ] {
        assert!(VersionRange::looks_like_range(text), "{text}");
    }
    for text in [
        "*",
        "",
        "etcd.v1.2.3",
        "3scale-operator.v0.10.1-0.1675914645.p",
        "nfd.4.14.0-202401151553",
        "vault",
    ] {
        assert!(!VersionRange::looks_like_range(text), "{text}");
    }
}
