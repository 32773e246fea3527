//! `indoubt demo`

use super::{Context, signals};
use crate::demo::Demo;
use crate::domain::error::Result;
use crate::tui::{self, Options};

pub async fn run(context: &Context) -> Result<()> {
    tui::require_terminal()?;
    let (themes, stop) = (context.themes()?, signals::stop()?);
    let demo = Demo::start().await?;
    let options = Options { desks: demo.desks.clone(), themes, shop: Some(demo.shop.journal()), ..Options::default() };
    let shown = tui::run(options, stop).await;
    demo.end().await;
    shown
}
