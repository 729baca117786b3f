//! An operator hands a stage's work to a new transform, by way of a snapshot.

use std::rc::Rc;
use std::time::Duration;

use crate::cluster::WriteRequest;
use crate::control::{self, Reset, Snapshot, SnapshotItem};
use crate::engine::Engine;
use crate::hosts::Hosts;
use crate::model::{OwnedRecord, Spec};
use crate::runtime;
use crate::state::Change;
use crate::workloads::common::{create, one_in, only_at, order, running, set_paused};

/// The faults have long ended by then.
const PATIENCE: Duration = Duration::from_secs(180);

enum Item {
    Change(Vec<u8>, Option<Vec<u8>>),
    Routed(Box<OwnedRecord>),
}

struct Export {
    revision: u32,
    spec: Spec,
    head: Snapshot,
    items: Vec<(i32, Item)>,
}

impl Item {
    fn keep(item: SnapshotItem) -> Self {
        match item {
            SnapshotItem::Change(change) => {
                let (key, value) = change.encode();
                Self::Change(key, value)
            }
            SnapshotItem::Routed(record) => Self::Routed(OwnedRecord::new("", 0, &record).into()),
        }
    }

    fn borrow(&self) -> SnapshotItem<'_> {
        match self {
            Self::Change(key, value) => {
                SnapshotItem::Change(Change::decode(key, value.as_deref()).expect("it was one"))
            }
            Self::Routed(record) => SnapshotItem::Routed(record.borrow()),
        }
    }
}

fn export(engine: &Engine, name: &str) -> control::Result<Export> {
    let transform = control::read_transform(engine, name)?;
    let (head, mut items) = (control::describe_snapshot(engine, &transform)?, Vec::new());
    for task in 0..head.partitions {
        let mut next = Some(0);
        while let Some(from) = next {
            let keep = |item: SnapshotItem| items.push((task, Item::keep(item)));
            next = control::read_snapshot(engine, &transform, (&head.token, task, from), keep)?;
        }
    }
    Ok(Export { revision: transform.revision(), spec: transform.spec().clone(), head, items })
}

/// Returns the reset that puts the import in place, and the revision that it is for.
fn import(engine: &Engine, name: &str, export: &Export) -> control::Result<(Reset, u32)> {
    let transform = control::read_transform(engine, name)?;
    let begun = control::begin_import(engine, &transform, Some(&export.head), false)?;
    let items: Vec<_> = export.items.iter().map(|(task, item)| (*task, item.borrow())).collect();
    control::import(engine, &transform, (&begun.id, Some(&export.head)), &WriteRequest::internal(), &items)?;
    let (offsets, import, snapshot) = (Some(begun.offsets), Some(begun.id), Some(export.head.clone()));
    Ok((Reset { to: None, offsets, clear_state: Some(true), import, snapshot, force: false }, transform.revision()))
}

fn ask<T: 'static>(hosts: &Hosts, work: impl FnOnce(&Engine) -> control::Result<T> + 'static) -> Option<Rc<T>> {
    hosts.ask(work)?.inspect_err(|error| tracing::debug!("OPERATOR cannot move state: {error:?}")).ok().map(Rc::new)
}

/// Any step may fail, and the next attempt then starts from the first.
fn attempt(hosts: &Hosts, name: &str, heir: &str) -> Option<()> {
    set_paused(hosts, name, true).then_some(())?;
    let owned = name.to_owned();
    let export = ask(hosts, move |engine| export(engine, &owned))?;
    if running(hosts, heir)?.is_none() {
        let is_keyed = export.head.inputs.iter().all(|input| input.key_by.as_deref() != Some("partition"));
        let tasks = (is_keyed && export.head.has_only_record_keys && !one_in(3)).then(|| fastrand::u32(1..=5));
        create(hosts, heir, Spec { tasks, guard: None, ..export.spec.clone() });
        runtime::sleep(Duration::from_secs(1));
    }
    let (owned, revision) = (heir.to_owned(), export.revision);
    let imported = ask(hosts, move |engine| import(engine, &owned, &export))?;
    let is_in_place = order(hosts, heir, "an operator starts a transform from a snapshot", move |engine, request| {
        control::reset_offsets(engine, &only_at(request, Some(imported.1)), &imported.0)
    });
    // An old request may have resumed it since the export.
    let delete = move |engine: &Engine, request: &_| control::delete(engine, &only_at(request, Some(revision)), true);
    (is_in_place && order(hosts, name, "an operator deletes the transform", delete)).then_some(())
}

/// Leaves `heir` paused with the state, and `name` deleted.
pub fn hand_over(hosts: &Hosts, name: &str, heir: &str) {
    let deadline = runtime::elapsed() + PATIENCE;
    while attempt(hosts, name, heir).is_none() && running(hosts, name) != Some(None) {
        assert!(runtime::elapsed() < deadline, "the state of {name} cannot be moved");
        runtime::sleep(Duration::from_millis(500));
    }
}
