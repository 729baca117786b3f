//! The messages of SASL's mechanisms: PLAIN (RFC 4616), SCRAM (RFC 5802) and OAUTHBEARER (RFC 7628).

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use openssl::hash::{MessageDigest, hash};
use openssl::pkey::PKey;
use openssl::sign::Signer;
use parking_lot::Mutex;

use super::given::Given;
use crate::kafka;

/// Kafka's own bounds. Fewer would make a stolen exchange cheap to crack, and more would hold up the thread.
const SCRAM_ITERATIONS: std::ops::RangeInclusive<usize> = 4096..=16384;

pub struct Bearer {
    /// The host's one token, as it is now.
    pub token: Box<dyn Fn() -> kafka::Result<String> + Send + Sync>,
    /// Names and values in turn.
    pub extensions: Vec<String>,
}

/// A salt, and a number of iterations.
type Recipe = (Vec<u8>, usize);

pub struct Scram {
    digest: MessageDigest,
    user: String,
    password: String,
    /// The salted password, which is slow to make by design.
    salted: Mutex<(Recipe, Vec<u8>)>,
}

pub enum Mechanism {
    Plain(String),
    Scram(Scram),
    Bearer(Bearer),
}

pub struct Sasl {
    pub name: String,
    pub mechanism: Mechanism,
}

impl Sasl {
    pub fn new(given: &Given, bearer: Option<Bearer>) -> Result<Self> {
        let name = given.any_of(&["sasl.mechanism", "sasl.mechanisms"]).unwrap_or_default().to_uppercase();
        let credentials = given.text("sasl.username").zip(given.text("sasl.password"));
        let credentials =
            credentials.with_context(|| format!("sasl.mechanism={name} needs sasl.username and sasl.password"));
        let scram = |digest, (user, password): (&str, &str)| {
            let user = user.replace('=', "=3D").replace(',', "=2C");
            Mechanism::Scram(Scram { digest, user, password: password.to_owned(), salted: Mutex::default() })
        };
        let mechanism = match (&*name, bearer) {
            ("PLAIN", _) => credentials.map(|(user, password)| Mechanism::Plain(format!("\0{user}\0{password}")))?,
            ("SCRAM-SHA-256", _) => scram(MessageDigest::sha256(), credentials?),
            ("SCRAM-SHA-512", _) => scram(MessageDigest::sha512(), credentials?),
            ("OAUTHBEARER", Some(bearer)) => Mechanism::Bearer(bearer),
            _ => bail!(
                "the Kafka setting sasl.mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"
            ),
        };
        Ok(Self { name, mechanism })
    }
}

impl Bearer {
    pub fn message(&self) -> kafka::Result<String> {
        let extensions: String = self.extensions.chunks(2).map(|pair| pair.join("=") + "\x01").collect();
        Ok(format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", (self.token)()?))
    }
}

impl Scram {
    /// It is sent behind `n,,`, which says that the channel is not bound.
    pub fn first(&self, nonce: &str) -> String {
        format!("n={},r={nonce}", self.user)
    }

    fn sign(&self, key: &[u8], text: &str) -> Result<Vec<u8>> {
        Ok(Signer::new(self.digest, &*PKey::hmac(key)?)?.sign_oneshot_to_vec(text.as_bytes())?)
    }

    fn salted_password(&self, recipe: Recipe) -> Result<Vec<u8>> {
        let mut known = self.salted.lock();
        if known.0 != recipe {
            let mut key = vec![0; self.digest.size()];
            openssl::pkcs5::pbkdf2_hmac(self.password.as_bytes(), &recipe.0, recipe.1, self.digest, &mut key)?;
            *known = (recipe, key);
        }
        Ok(known.1.clone())
    }

    /// The last message, and the answer to it by which the broker shows that it knows the password too.
    pub fn last(&self, nonce: &str, challenge: &str) -> Result<(String, String)> {
        let field = |name| challenge.split(',').find_map(|field| field.strip_prefix(name)).context("it lacks a field");
        let (both_nonces, salt, iterations) =
            (field("r=")?, BASE64_STANDARD.decode(field("s=")?)?, field("i=")?.parse()?);
        ensure!(both_nonces.starts_with(nonce), "it does not repeat the nonce");
        ensure!(SCRAM_ITERATIONS.contains(&iterations), "it asks for {iterations} iterations");
        let salted = self.salted_password((salt, iterations))?;
        let unproven = format!("c=biws,r={both_nonces}");
        let exchange = format!("{},{challenge},{unproven}", self.first(nonce));
        let client_key = self.sign(&salted, "Client Key")?;
        let signature = self.sign(&hash(self.digest, &client_key)?, &exchange)?;
        let proof: Vec<_> = client_key.iter().zip(signature).map(|(key, signature)| key ^ signature).collect();
        let expected = self.sign(&self.sign(&salted, "Server Key")?, &exchange)?;
        Ok((
            format!("{unproven},p={}", BASE64_STANDARD.encode(proof)),
            format!("v={}", BASE64_STANDARD.encode(expected)),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scram(user: &str) -> Scram {
        let settings = [("sasl.mechanism", "SCRAM-SHA-256"), ("sasl.username", user), ("sasl.password", "pencil")];
        let settings = settings.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let Mechanism::Scram(scram) = Sasl::new(&Given(&settings), None).unwrap().mechanism else {
            panic!("not SCRAM")
        };
        scram
    }

    #[test]
    fn a_name_is_escaped() {
        assert_eq!(scram("a=b,c").first("x"), "n=a=3Db=2Cc,r=x");
    }

    #[test]
    fn a_challenge_must_repeat_the_nonce_and_ask_for_enough_work() {
        assert!(scram("user").last("mine", "r=mine-theirs,s=c2FsdA==,i=4096").is_ok());
        assert!(scram("user").last("mine", "r=theirs,s=c2FsdA==,i=4096").is_err());
        assert!(scram("user").last("mine", "r=mine-theirs,s=c2FsdA==,i=1").is_err());
    }
}
