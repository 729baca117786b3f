//! Requests and replies as bytes: a length, a header, and a message in one of its versions.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{ApiKey, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{self, Decodable, Encodable, HeaderVersion};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

use crate::protocol::{Request, Response};

const MAX_REPLY_BYTES: usize = 256 << 20;

/// Decodes the reply to one request.
pub type Decoder<T> = Box<dyn FnOnce(Bytes) -> Result<T> + Send>;

/// One connection's.
pub struct Framer {
    pub client_id: String,
    /// By API key, what the broker speaks. It is empty until it has said.
    pub versions: BTreeMap<i16, RangeInclusive<i16>>,
    pub correlation_id: i32,
}

impl Framer {
    pub fn choose<R: protocol::Request>(&self, ours: RangeInclusive<i16>) -> Result<i16> {
        let theirs = self.versions.get(&R::KEY);
        let newest = ours.rev().find(|version| theirs.is_some_and(|theirs| theirs.contains(version)));
        newest.with_context(|| {
            let name = ApiKey::try_from(R::KEY).map(|key| format!("{key:?}")).unwrap_or_default();
            format!("it has no version of {name} that Ichido needs; Apache Kafka 2.8 or later does")
        })
    }

    pub fn frame<R, T>(&mut self, request: &R, version: i16, wrap: fn(R::Response) -> T) -> Result<(Bytes, Decoder<T>)>
    where
        R: protocol::Request<Response: 'static>,
        T: 'static,
    {
        self.correlation_id = self.correlation_id.wrapping_add(1) & i32::MAX;
        let correlation_id = self.correlation_id;
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(correlation_id)
            .with_client_id(Some(self.client_id.clone().into()));
        let length = header.compute_size(R::header_version(version))? + request.compute_size(version)?;
        let mut frame = BytesMut::with_capacity(4 + length);
        frame.put_i32(length.try_into()?);
        header.encode(&mut frame, R::header_version(version))?;
        request.encode(&mut frame, version)?;
        let decode = move |mut reply: Bytes| {
            let header = ResponseHeader::decode(&mut reply, R::Response::header_version(version))?;
            ensure!(header.correlation_id == correlation_id, "its reply is to another request");
            R::Response::decode(&mut reply, version).map(wrap)
        };
        Ok((frame.freeze(), Box::new(decode)))
    }

    pub fn frame_any(&mut self, request: Request, ours: RangeInclusive<i16>) -> Result<(Bytes, Decoder<Response>)> {
        match request {
            Request::Fetch(mut fetch) => {
                // Earlier versions cannot say it, so only an offset past the end shows that their log was cut back.
                if self.choose::<kafka_protocol::messages::FetchRequest>(ours.clone())? < 12 {
                    let partitions = fetch.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
                    partitions.for_each(|partition| partition.last_fetched_epoch = -1);
                }
                self.frame_newest(&fetch, ours, Response::Fetch)
            }
            Request::Metadata(request) => self.frame_newest(&request, ours, Response::Metadata),
            Request::Produce(request) => self.frame_newest(&request, ours, Response::Produce),
            Request::FindCoordinator(request) => self.frame_newest(&request, ours, Response::FindCoordinator),
            Request::InitProducerId(request) => self.frame_newest(&request, ours, Response::InitProducerId),
            Request::AddPartitionsToTxn(request) => self.frame_newest(&request, ours, Response::AddPartitionsToTxn),
            Request::AddOffsetsToTxn(request) => self.frame_newest(&request, ours, Response::AddOffsetsToTxn),
            Request::TxnOffsetCommit(request) => self.frame_newest(&request, ours, Response::TxnOffsetCommit),
            Request::EndTxn(request) => self.frame_newest(&request, ours, Response::EndTxn),
        }
    }

    pub fn frame_newest<R: protocol::Request<Response: 'static>, T: 'static>(
        &mut self,
        request: &R,
        ours: RangeInclusive<i16>,
        wrap: fn(R::Response) -> T,
    ) -> Result<(Bytes, Decoder<T>)> {
        self.frame(request, self.choose::<R>(ours)?, wrap)
    }
}

/// It may take `patience` to begin, and then be silent for `silence` at a time: a large reply on a slow link is no fault.
pub async fn read_reply(
    socket: &mut (impl AsyncRead + Unpin),
    patience: Duration,
    silence: Duration,
) -> io::Result<Bytes> {
    let timed_out = |_| io::Error::new(io::ErrorKind::TimedOut, "the request timed out");
    let length = timeout(patience, socket.read_u32()).await.map_err(timed_out)?? as usize;
    if length > MAX_REPLY_BYTES {
        return Err(io::Error::other("its reply is over 256 MiB, or is not Kafka's (check security.protocol)"));
    }
    let mut reply = Vec::with_capacity(length).limit(length);
    while reply.has_remaining_mut() {
        if timeout(silence, socket.read_buf(&mut reply)).await.map_err(timed_out)?? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(reply.into_inner().into())
}
