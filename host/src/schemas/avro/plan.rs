//! A schema as the decoder and the encoder follow it.

use std::collections::BTreeMap;

use super::logical::{Decimal, Temporal};

/// A place in `Plan::nodes`, so that a record can hold itself.
pub type NodeId = usize;

pub struct Plan {
    pub nodes: Vec<Node>,
    pub root: NodeId,
    pub named: BTreeMap<NodeId, Named>,
}

/// What a reader's schema goes by, of a record, an enum or a fixed.
pub struct Named {
    /// Its name and its aliases, without their namespaces.
    pub names: Vec<String>,
    /// What an enum reads an unknown symbol as.
    pub default_symbol: Option<String>,
}

pub enum Node {
    Null,
    Boolean,
    Int(Option<Temporal>),
    Long(Option<Temporal>),
    Float,
    Double,
    String,
    /// With a size, it is a `fixed`.
    Bytes(Option<usize>, Option<Decimal>),
    Enum(Vec<String>),
    Array(NodeId),
    Map(NodeId),
    /// A union of null and one other type, with the branch that is null.
    Optional(i64, NodeId),
    Union(Vec<(String, NodeId)>),
    Record(Vec<Field>),
}

pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    /// The name as JSON, with its colon.
    pub label: String,
    pub node: NodeId,
    /// What is written when the JSON leaves the field out.
    pub default: Option<Vec<u8>>,
}
