//! Says why a query has found no write, so that nobody concludes from a slip that there is none.

use wildmatch::WildMatch;

use super::local::LocalService;
use super::writes::query_of_writes;
use crate::domain::projection::filter::Filter;
use crate::domain::projection::query::{Key, Part, Query};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::{clip, count, suggest};
use crate::domain::value::time_input::{self, End};
use crate::store::ListFilter;

/// The writes that a looser query would find are counted this far.
const MOST_COUNTED: usize = 1_000;

impl LocalService {
    pub(super) async fn why_no_write(&self, text: String) -> Result<String> {
        let query = query_of_writes(&text)?;
        let filter = self.write_filter(&text).await?;
        let count_with = async |tests: Vec<_>| {
            self.store.count_writes(&ListFilter { typed: Filter(tests), ..filter.clone() }, MOST_COUNTED).await
        };
        if count_with(Vec::new()).await? == 0 {
            return Ok("No write has been asked for yet.".into());
        }
        let tests = &filter.typed.0;
        // A part such as `action:,` gives no test, and then the two lists do not pair up.
        let parts = if query.0.len() == tests.len() { query.0.as_slice() } else { &[] };
        for (part, test) in parts.iter().zip(tests) {
            if count_with(vec![test.clone()]).await? == 0 {
                return self.why_none_has(part).await;
            }
        }
        for (at, part) in parts.iter().enumerate().rev() {
            match count_with([&tests[..at], &tests[at + 1..]].concat()).await? {
                0 => {}
                MOST_COUNTED => return Ok(format!("No write has all of that. Without `{part}`, many would be found.")),
                found => {
                    return Ok(format!(
                        "No write has all of that. Without `{part}`, {} would be found.",
                        count(found, "write")
                    ));
                }
            }
        }
        Ok("Each part finds some writes, but no write has all of them.".into())
    }

    async fn why_none_has(&self, part: &Part) -> Result<String> {
        let shown = clip(&part.to_string(), 80);
        if part.is_negated {
            return Ok(format!("`{shown}` leaves out every write."));
        }
        if let Some(key) = part.key {
            self.require_known_name(key, &part.value).await?;
            return Ok(format!("No write has `{shown}`."));
        }
        if part.value.eq_ignore_ascii_case("mine") && Filter::of(&Query(vec![part.clone()]))?.is_about_its_reader() {
            return Ok(
                "`mine` means the writes that you made, approved or hold. Put it in quotes to look for the word."
                    .into(),
            );
        }
        let mut why = format!("No write has the word `{shown}`.");
        if !part.value.bytes().all(|byte| byte.is_ascii_digit())
            && time_input::parse(&part.value, End::Start, &self.zone, self.clock.now()).is_ok()
        {
            return Ok(format!("{why} To search by time, type `since:{shown}`."));
        }
        let start = self.list_filter(&Query(vec![Part::new(None, &format!("{}*", part.value))])).await?;
        if !part.value.ends_with('*') && self.store.count_writes(&start, 1).await? > 0 {
            why += &format!(" `{shown}*` finds those with a word that begins so.");
        }
        if self.registry.newest_contract().await?.masks_anything() {
            why += match self.keys.get() {
                Some(_) => " A masked value is found only if it is typed whole.",
                None => " A masked value cannot be found from this home, which lacks the installation's keys.",
            };
        }
        if self.store.has_removed_writes(&start.tenants).await? {
            why += " Retention has removed the words of older writes, which `target:` and `for:` still find.";
        }
        Ok(why)
    }

    /// Fails for a name that is neither in use nor declared.
    async fn require_known_name(&self, key: Key, value: &str) -> Result<()> {
        let operator = self.operator().await?;
        let directory = self.registry.directory().await?;
        let contract = self.registry.newest_contract().await?;
        let agents = || directory.agents.values().filter(|agent| operator.sees(&agent.tenant));
        let colleagues = self.operators().await?;
        let operators = || colleagues.iter().map(|colleague| colleague.name.to_string());
        let (noun, mut known): (_, Vec<String>) = match key {
            Key::Action => ("action", contract.actions.keys().cloned().collect()),
            Key::System => ("system", contract.systems.keys().cloned().collect()),
            Key::Tenant => ("tenant", agents().map(|agent| agent.tenant.to_string()).collect()),
            Key::Agent => {
                ("agent or operator", agents().map(|agent| agent.name.to_string()).chain(operators()).collect())
            }
            Key::By | Key::Claimed => ("operator", operators().collect()),
            _ => return Ok(()),
        };
        known.sort();
        known.dedup();
        let is_known = |name: &str| known.iter().any(|it| WildMatch::new_case_insensitive(name).matches(it));
        if value.split(',').any(is_known) {
            return Ok(());
        }
        Err(Kind::Invalid.because(format!("there is no {noun} `{}`", clip(value, 60))).hint(suggest(value, known)))
    }
}
