//! Finds the file of a case, and gives its page.

use super::batch::{BatchFile, ItemPage};
use super::case_file::CaseFile;
use super::load::RunFile;
use super::local::LocalService;
use super::view::page::Page;
use crate::domain::types::case::CaseKind;
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::CaseId;
use crate::domain::value::json::Json;

impl LocalService {
    pub(super) async fn page(&self, case: CaseId) -> Result<Page> {
        self.whole_page(&mut self.file(case).await?).await
    }

    pub(super) async fn follow_page(&self, case: CaseId) -> Result<Page> {
        let mut file = self.followed_file(case).await?;
        let page = self.whole_page(&mut file).await?;
        self.kept.keep_followed(file);
        Ok(page)
    }

    pub(super) async fn page_for_bulk(&self, case: CaseId) -> Result<Page> {
        let mut file = self.file_for_bulk(case).await?;
        let page = self.own_page(&mut file).await?;
        self.kept.keep_for_bulk(file);
        Ok(page)
    }

    pub(super) async fn item(&self, case: CaseId, place: usize) -> Result<ItemPage> {
        let mut file = self.followed_file(case).await?;
        let CaseFile::Batch(batch) = &mut file else { return Err(Kind::Invalid.because("this case is not a batch")) };
        let item = self.item_page(batch, place).await?;
        self.kept.keep_followed(file);
        Ok(item)
    }

    pub(super) async fn item_params(&self, case: CaseId, places: Vec<usize>) -> Result<Vec<Json>> {
        let file = self.followed_file(case).await?;
        let CaseFile::Batch(batch) = &file else { return Err(Kind::Invalid.because("this case is not a batch")) };
        let params = self.params_of_items(batch, &places).await?;
        self.kept.keep_followed(file);
        Ok(params)
    }

    pub(super) async fn resting_state(&self, case: CaseId) -> Result<Option<StepState>> {
        self.locate(case).await?;
        self.store.resting_state(case, self.clock.now()).await
    }

    pub(super) async fn file(&self, case: CaseId) -> Result<CaseFile> {
        let (run, kind) = self.locate(case).await?;
        let file = if kind == CaseKind::Batch {
            BatchFile::open(&self.store, run, case).await?.map(|file| CaseFile::Batch(file.into()))
        } else {
            RunFile::open(&self.store, &self.registry, run, case).await?.map(|file| CaseFile::Run(file.into()))
        };
        file.ok_or_else(|| Kind::NotFound.because(format!("there is no case {case}")))
    }

    async fn followed_file(&self, case: CaseId) -> Result<CaseFile> {
        match self.kept.take_followed(case) {
            Some(file) if self.operator().await?.sees(file.tenant()) => Ok(file),
            _ => self.file(case).await,
        }
    }

    pub(super) async fn file_for_bulk(&self, case: CaseId) -> Result<CaseFile> {
        let (run, _) = self.locate(case).await?;
        let Some(mut file) = self.kept.take_for_bulk(run, case) else { return self.file(case).await };
        // What an erasure has removed since must not be shown from memory.
        if let CaseFile::Run(file) = &mut file {
            file.payloads = Default::default();
        }
        Ok(file)
    }

    async fn whole_page(&self, file: &mut CaseFile) -> Result<Page> {
        let mut page = self.own_page(file).await?;
        if let CaseFile::Run(file) = file {
            page.findings = self.findings_of_confirmation(file).await?.into();
            page.shows_other_runs |= !page.findings.is_empty();
        }
        Ok(Page { team: self.team(file.case(), page.run, &page.tenant).await?, ..page })
    }

    async fn own_page(&self, file: &mut CaseFile) -> Result<Page> {
        match file {
            CaseFile::Run(file) => self.run_page(file).await,
            CaseFile::Batch(file) => self.batch_page(file).await,
        }
    }
}
