//! The `plangate` binary.

fn main() -> anyhow::Result<()> {
    print!("{}", plangate_api::yaml::print(&plangate_api::crd())?);
    Ok(())
}
