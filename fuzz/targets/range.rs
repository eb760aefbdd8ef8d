//! Any text is a range or a refusal, and a range means what its parts mean.
#![no_main]

use plangate_resolver::{range::VersionRange, window::parse_duration};
use semver::Version;

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(!parse_duration(text).is_ok_and(|duration| duration.is_negative()));
    let Ok(range) = text.parse::<VersionRange>() else {
        return;
    };
    assert!(VersionRange::looks_like_range(text) || text.trim() == "*");
    assert_eq!(range.to_string().parse(), Ok(range.clone()));
    for version in ["0.0.0", "1.2.3", "1.2.3-rc.1+7", "18446744073709551615.0.0"] {
        let version: Version = version.parse().unwrap();
        let in_one = text
            .split("||")
            .any(|part| part.parse::<VersionRange>().unwrap().contains(&version));
        assert_eq!(range.contains(&version), in_one);
    }
});
