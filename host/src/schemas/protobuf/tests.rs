use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::*;

const SCHEMA: &str = r#"syntax = "proto3"; package t;
    import "google/protobuf/timestamp.proto"; import "google/protobuf/struct.proto";
    import "google/protobuf/wrappers.proto"; import "google/type/money.proto"; import "confluent/meta.proto";
    message Order {
        uint64 order_id = 1 [(confluent.field_meta) = { doc: "d" }]; optional int32 count = 2; double rate = 3; bytes raw = 4;
        Kind kind = 5; map<int32, string> labels = 6; repeated sint64 deltas = 7; repeated Order parts = 8;
        oneof payer { string card = 9; bool cash = 10; }
        google.protobuf.Timestamp at = 11; google.protobuf.Value extra = 12; google.protobuf.Int64Value big = 13;
        google.type.Money total = 14;
        enum Kind { NONE = 0; GIFT = 1; }
        message Line {}
    }"#;
const EMPTY: &str = r#"{"order_id":0,"count":null,"rate":0.0,"raw":"","kind":"NONE","labels":{},"deltas":[],"parts":[],"card":null,"cash":null,"at":null,"big":null,"total":null}"#;

fn order() -> Box<dyn Codec> {
    compile(SCHEMA, BTreeMap::new()).unwrap().swap_remove(0).codec
}

fn decoded(codec: &dyn Codec, body: &[u8]) -> Result<String, String> {
    let mut json = Vec::new();
    codec.decode(body, &mut json).map(|()| String::from_utf8(json).unwrap())
}

fn encoded(codec: &dyn Codec, json: &str) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    codec.encode(json, &mut body).map(|()| body)
}

fn full() -> String {
    format!(
        r#"{{"order_id":18446744073709551615,"count":0,"rate":"NaN","raw":"/wA=","kind":7,"labels":{{"-1":"a","2":"b"}},"deltas":[-9007199254740993],"parts":[{EMPTY}],"card":null,"cash":false,"at":"2024-05-01T00:00:00.000000001Z","extra":null,"big":0,"total":{{"currency_code":"EUR","units":3,"nanos":0}}}}"#
    )
}

#[test]
fn zeros_are_shown_and_every_value_is_kept() {
    assert_eq!(decoded(&*order(), &[]).unwrap(), EMPTY);
    assert_eq!(encoded(&*order(), EMPTY).unwrap(), [0u8; 0]);
    assert_eq!(decoded(&*order(), &encoded(&*order(), &full()).unwrap()).unwrap(), full());
}

#[test]
fn messages_are_numbered_as_descriptors_are() {
    let messages = compile(SCHEMA, BTreeMap::new()).unwrap();
    let places: Vec<_> = messages.iter().map(|message| (&*message.name, &*message.indexes)).collect();
    assert_eq!(places, [("t.Order", &[0][..]), ("t.Order.Line", &[0, 1])]);
}

#[test]
fn every_built_in_file_compiles() {
    let types = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng localized_text \
        money month phone_number postal_address quaternion timeofday";
    let imports: String = types.split(' ').map(|name| format!("import \"google/type/{name}.proto\";")).collect();
    let text = format!("syntax = \"proto3\"; {imports} import \"confluent/type/decimal.proto\"; message M {{}}");
    assert_eq!(compile(&text, BTreeMap::new()).map(|messages| messages.len()), Ok(1));
}

#[test]
fn faults_are_named() {
    let codec = order();
    let nested = (0..200).fold(Vec::new(), |inner, _| {
        let mut outer = vec![0x42];
        prost_reflect::prost::encoding::encode_varint(inner.len() as u64, &mut outer);
        [outer, inner].concat()
    });
    for (refusal, fault) in [
        (decoded(&*codec, &[0x42, 2, 0x78, 1]), "at /parts, it has a field numbered 15"),
        (decoded(&*codec, &[0x22, 9, 1]), "at /raw, the bytes end early"),
        (decoded(&*codec, &[0x42, 0].repeat(600_000)), "over 500000 values"),
        (decoded(&*codec, &nested), "nested over 100 deep"),
        (
            encoded(&*codec, r#"{"parts":[{"orderId":1}]}"#).map(|_| String::new()),
            "at /parts/0/orderId, the schema has no",
        ),
        (encoded(&*codec, r#"{"card":"c","cash":true}"#).map(|_| String::new()), "at /cash, card is set too"),
        (encoded(&*codec, r#"{"order_id":-1}"#).map(|_| String::new()), "at /order_id, expected an unsigned"),
        (compile(&"message M {".repeat(100_000), BTreeMap::new()).map(|_| String::new()), "nested over 100 deep"),
    ] {
        assert!(refusal.as_ref().is_err_and(|refusal| refusal.contains(fault)), "{fault}: {refusal:?}");
    }
}

#[test]
fn damaged_bytes_are_refused_or_keep_their_values() {
    let (codec, damage) = (order(), proptest::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4));
    let whole = encoded(&*codec, &full().replace(r#","2":"b""#, "")).unwrap();
    let config = Config { cases: 3000, failure_persistence: None, ..Config::default() };
    let outcome =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha)).run(&damage, |damage| {
            let mut body = whole.clone();
            damage.iter().for_each(|(place, byte)| *place.get_mut(&mut body) = *byte);
            if let Ok(json) = decoded(&*codec, &body) {
                prop_assert_eq!(encoded(&*codec, &json).and_then(|again| decoded(&*codec, &again)), Ok(json));
            }
            Ok(())
        });
    outcome.unwrap();
}
