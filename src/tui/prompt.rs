//! The form that a remedy asks to be filled in.

use crate::operator::ItemPage;
use std::sync::Arc;

use super::form::{Fill, Form};
use crate::domain::types::case::Remedy;
use crate::domain::value::text::list;
use crate::operator::{Field, Offer, Page};

/// It carries the page that it was asked on, so the answer cannot land on another.
#[derive(Clone)]
pub struct Prompt {
    pub page: Arc<Page>,
    pub remedy: Remedy,
    pub label: String,
    pub form: Form,
    /// The item of a batch that is being edited.
    pub item: Option<ItemPage>,
}

impl Prompt {
    pub fn new(page: Arc<Page>, Offer { remedy, label, impact, guard, fields, .. }: Offer) -> Prompt {
        let fill = if remedy == Remedy::Edit { Fill::Some } else { Fill::Every };
        Prompt { page, remedy, label, form: Form::new(impact, fields, guard, fill), item: None }
    }

    pub fn edit_item(page: Arc<Page>, offer: Offer, item: &ItemPage) -> Prompt {
        let offer = Offer { label: format!("{} #{}", offer.label, item.number), fields: item.fields.clone(), ..offer };
        Prompt { item: Some(item.clone()), ..Prompt::new(page, offer) }
    }

    /// `wait`, with a time that the operator chooses.
    pub fn wait_until(page: Arc<Page>, offer: Offer) -> Prompt {
        let until = Field::empty("until", "such as 14:00, tomorrow or 2h");
        let form = Form::new("Sets it aside until then.", vec![until], offer.guard, Fill::Some);
        Prompt { page, remedy: offer.remedy, label: offer.label, form, item: None }
    }

    /// An edit's reason is what was changed.
    pub fn reason(&self) -> String {
        match self.remedy {
            Remedy::Edit => format!("Changed {}.", list(self.form.values().iter().map(|(name, _)| name))),
            _ => self.form.reason(),
        }
    }
}
