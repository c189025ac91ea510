//! Sessions within sessions, and the variables that name a parent.

use std::sync::Arc;

use gitagent::env::Env;
use gitagent::http::Http;
use gitagent::observe::telemetry::{Options, Telemetry, Trace};
use gitagent::protocol::Call;
use serde_json::{Value, json};

fn start() -> Telemetry {
    let options = Options { has_provider: true, ..Options::default() };
    Telemetry::start(&options, "sdk", &Env::default(), &Http::default()).unwrap()
}

fn spans(telemetry: &Telemetry) -> Vec<Value> {
    telemetry.take_pending().spans.iter().map(|span| json!(span)).collect()
}

fn under(traceparent: String) -> Env {
    Env::new([("TRACEPARENT".into(), traceparent)].into(), ".".into(), ".".into())
}

#[tokio::test]
async fn a_session_that_a_call_starts_is_a_child_of_that_call() {
    let (telemetry, env) = (start(), under(format!("00-{:032x}-{:016x}-01", 1, 2)));
    let outer = Trace::start(Some(&telemetry), None, &env, Arc::default());
    let call = |id| json!({ "id": id, "name": "delegate", "args": {} });
    let calls: [Call; 2] = serde_json::from_value(json!([call("a"), call("b")])).unwrap();
    let _running = calls.each_ref().map(|call| outer.tool(call));
    Trace::start(Some(&telemetry), outer.parent_within(&"a".into()).as_ref(), &env, Arc::default())
        .end();
    telemetry.shut_down().await;

    let [inner, _, call, session] = spans(&telemetry).try_into().unwrap();
    assert_eq!(call["attributes"]["tool.call_id"], "a");
    assert_eq!(inner["parentSpanId"], call["spanId"]);
    assert_eq!(call["parentSpanId"], session["spanId"]);
    assert_eq!(inner["traceId"], format!("{:032x}", 1));
}

#[tokio::test]
async fn a_traceparent_is_joined_whole_or_not_at_all() {
    let (telemetry, mut random) = (start(), fastrand::Rng::with_seed(5));
    for _ in 0..500 {
        let trace = format!("{:032x}", random.u128(1..));
        let span = format!("{:016x}", random.u64(1..));
        let mut text = format!("00-{trace}-{span}-01");
        let is_whole = random.bool();
        if !is_whole {
            text.insert(random.usize(1..text.len()), random.choice(['é', ' ', 'z', '\n']).unwrap());
        }
        Trace::start(Some(&telemetry), None, &under(text.clone()), Arc::default()).end();
        let [session] = spans(&telemetry).try_into().unwrap();
        let parent = if is_whole { json!(span) } else { Value::Null };
        assert_eq!(session["parentSpanId"], parent, "{text:?}");
        assert_eq!(session["traceId"] == trace, is_whole, "{text:?}");
    }
}
