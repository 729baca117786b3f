//! Which transforms feed which.

use std::collections::{BTreeMap, BTreeSet};

use super::catalog::Catalog;

pub struct TopicWriter {
    pub id: String,
    pub name: String,
    pub origin: Option<i64>,
    pub time_field: Option<String>,
    /// The most that it, or any stage before it, lets its sources be out of order.
    pub out_of_order_ms: i64,
}

#[derive(Default)]
pub struct Flows {
    /// By topic.
    writers: BTreeMap<String, Vec<TopicWriter>>,
    /// By transform id, those that read its outputs, as inputs or as tables.
    readers: BTreeMap<String, BTreeSet<String>>,
    /// The transforms that something downstream waits for: one with state, or a look-up.
    awaited: BTreeSet<String>,
}

impl Flows {
    pub fn of(catalog: &Catalog) -> Self {
        let mut flows = Self::default();
        for transform in catalog.transforms.values() {
            for output in &transform.spec().outputs {
                flows.writers.entry(output.clone()).or_default().push(TopicWriter {
                    id: transform.id.clone(),
                    name: transform.name.clone(),
                    origin: transform.last_origin(),
                    time_field: transform.spec().time.field.clone(),
                    out_of_order_ms: 0,
                });
            }
        }
        let (mut awaited, mut upstream) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for transform in catalog.transforms.values() {
            let spec = transform.spec();
            for topic in spec.inputs.iter().chain(&spec.tables) {
                for writer in flows.writers.get(topic).into_iter().flatten() {
                    flows.readers.entry(writer.id.clone()).or_default().insert(transform.id.clone());
                    upstream.entry(&transform.id).or_default().push(&writer.id);
                    awaited.extend((spec.state || spec.tables.contains(topic)).then_some(&writer.id));
                }
            }
        }
        while let Some(id) = awaited.pop() {
            if flows.awaited.insert(id.clone()) {
                awaited.extend(upstream.get(id).into_iter().flatten());
            }
        }
        for transform in catalog.transforms.values().filter(|transform| transform.spec().time.out_of_order_ms() > 0) {
            let downstream = flows.downstream_of(&transform.id);
            for writer in flows.writers.values_mut().flatten().filter(|writer| downstream.contains(&writer.id)) {
                writer.out_of_order_ms = writer.out_of_order_ms.max(transform.spec().time.out_of_order_ms());
            }
        }
        flows
    }

    pub fn writers_of(&self, topic: &str) -> &[TopicWriter] {
        self.writers.get(topic).map_or(&[], Vec::as_slice)
    }

    pub fn is_awaited(&self, id: &str) -> bool {
        self.awaited.contains(id)
    }

    /// Whether `to` is `from`, or reads what comes of it.
    pub fn leads(&self, from: &str, to: &str) -> bool {
        self.downstream_of(from).contains(to)
    }

    fn downstream_of(&self, from: &str) -> BTreeSet<String> {
        let (mut ahead, mut seen) = (vec![from], BTreeSet::new());
        while let Some(id) = ahead.pop() {
            if seen.insert(id.to_owned()) {
                ahead.extend(self.readers.get(id).into_iter().flatten().map(String::as_str));
            }
        }
        seen
    }
}
