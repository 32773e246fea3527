//! What a person says about a file, where it could be read in more than one way.

use crate::domain::value::number::{DecimalMark, Scale};

crate::domain::words! {
    pub enum DateOrder { Dmy, Mdy, Ymd }
}

crate::domain::words! {
    pub enum HiddenRows { Skip, Include }
}

#[derive(Default)]
pub struct TableOptions {
    pub sheet: Option<String>,
    /// Headings, each with the parameter that its column gives.
    pub columns: Vec<(String, String)>,
    pub ignored: Vec<String>,
    /// The numbers of rows that are items, though they look like totals.
    pub kept_rows: Vec<usize>,
    pub unit: Option<Scale>,
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    pub hidden_rows: Option<HiddenRows>,
}
