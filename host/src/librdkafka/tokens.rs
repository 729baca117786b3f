//! Keeps one OAUTHBEARER token fresh, and hands it to all of a host's clients.

use std::collections::BTreeSet;
use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::ffi::{MESSAGE_ROOM, c_string};
use crate::kafka::{Cause, Error, Result};
use crate::runtime::{self, now_ms};
use crate::sign_in::{RetryAfter, SignIn, Token};

const RETRY_AFTER: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Current {
    token: Option<Token>,
    /// Why the last fetch failed.
    failure: Option<String>,
    /// Each is taken out before it is destroyed.
    handles: BTreeSet<usize>,
}

pub struct Tokens {
    extensions: Vec<std::ffi::CString>,
    current: Mutex<Current>,
}

/// Tokens are pushed, so that a client which is busy in a long call gets them too.
pub(super) unsafe extern "C" fn ignore_refresh(_: *mut sys::rd_kafka_t, _: *const c_char, _: *mut c_void) {}

impl Tokens {
    pub fn start(SignIn { mut source, extensions }: SignIn) -> anyhow::Result<Arc<Self>> {
        let extensions = extensions.iter().map(|word| c_string(word)).collect::<Result<_>>()?;
        let tokens = Arc::new(Self { extensions, current: Mutex::default() });
        let kept = tokens.clone();
        runtime::spawn("tokens", move || {
            loop {
                let pause = source().and_then(|(token, pause)| kept.replace(token).map(|()| pause));
                let failure = pause.as_ref().err().map(|error| format!("signing in to Kafka: {error:#}"));
                let before = std::mem::replace(&mut kept.current.lock().failure, failure.clone());
                if let Some(failure) = failure.filter(|_| before.is_none()) {
                    tracing::warn!("{failure}");
                }
                runtime::sleep(
                    pause.unwrap_or_else(|error| error.downcast_ref().map_or(RETRY_AFTER, RetryAfter::pause)),
                );
            }
        })?;
        Ok(tokens)
    }

    fn give(&self, token: &Token, handle: usize) -> anyhow::Result<()> {
        let (value, mut message) = (c_string(&token.value).ok().unwrap_or_default(), [0; MESSAGE_ROOM]);
        let mut extensions: Vec<_> = self.extensions.iter().map(|word| word.as_ptr()).collect();
        // SAFETY: the caller holds the lock, so the handle is alive; and librdkafka copies the strings.
        let code = unsafe {
            let (words, count, principal) = (extensions.as_mut_ptr(), extensions.len(), c"ichido".as_ptr());
            let reason = message.as_mut_ptr();
            sys::rd_kafka_oauthbearer_set_token(
                handle as _,
                value.as_ptr(),
                token.expires_ms,
                principal,
                words,
                count,
                reason,
                MESSAGE_ROOM,
            )
        };
        // librdkafka's message may quote the token.
        anyhow::ensure!(
            code == Code::RD_KAFKA_RESP_ERR_NO_ERROR,
            "the token has expired, or it or sasl.oauthbearer.extensions is malformed"
        );
        Ok(())
    }

    fn replace(&self, token: Token) -> anyhow::Result<()> {
        let mut current = self.current.lock();
        if current.token.as_ref() != Some(&token) {
            current.handles.iter().try_for_each(|&handle| self.give(&token, handle))?;
            current.token = Some(token);
        }
        Ok(())
    }

    pub(super) fn attach(&self, handle: *mut sys::rd_kafka_t) {
        let mut current = self.current.lock();
        current.handles.insert(handle as usize);
        // Forgetting one that is refused has the next fetch try again, and say why.
        current.token.take_if(|token| self.give(token, handle as usize).is_err());
    }

    pub(super) fn detach(&self, handle: *mut sys::rd_kafka_t) {
        self.current.lock().handles.remove(&(handle as usize));
    }

    /// Names and values in turn.
    pub fn extensions(&self) -> Vec<String> {
        self.extensions.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    pub fn current(&self) -> Result<String> {
        self.check()?;
        let token = self.current.lock().token.as_ref().map(|token| token.value.clone());
        token.ok_or_else(|| Error::unavailable("there is no token to sign in with yet"))
    }

    /// A failed fetch is no trouble while the last token lasts.
    pub fn check(&self) -> Result<()> {
        let current = self.current.lock();
        let has_none = current.token.as_ref().is_none_or(|token| token.expires_ms <= now_ms());
        current.failure.as_ref().filter(|_| has_none).map_or(Ok(()), |failure| Err(Error::new(Cause::Denied, failure)))
    }
}
