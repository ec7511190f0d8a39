//! Orders of events that the real app server gives too seldom for an end-to-end test.

use super::*;

/// After which of these notifications the helper's turn ends.
fn ends(notifications: &[&Value]) -> Vec<usize> {
    let mut driver = AppServer { thread: "main".into(), ..AppServer::default() };
    let ends_turn = |index: &usize| {
        let mut out = Out::default();
        driver.hear(notifications[*index], &mut out);
        out.events.iter().any(|event| matches!(event, Event::TurnEnded(_)))
    };
    (0..notifications.len()).filter(ends_turn).collect()
}

#[test]
fn a_turn_lasts_as_long_as_its_subagent_in_whatever_order_they_are_announced() {
    let turn = |method, thread| json!({"method": method, "params": {"threadId": thread, "turn": {"id": "1"}}});
    let [begins, rests] = ["turn/started", "turn/completed"].map(|method| turn(method, "main"));
    let [kid_begins, kid_rests] = ["turn/started", "turn/completed"].map(|method| turn(method, "kid"));
    let item = json!({"type": "subAgentActivity", "kind": "started", "agentThreadId": "kid"});
    let spawns = json!({"method": "item/completed", "params": {"threadId": "main", "item": item}});
    let status = json!({"threadId": "kid", "status": {"type": "systemError"}});
    let kid_fails = json!({"method": "thread/status/changed", "params": status});

    assert_eq!(ends(&[&begins, &spawns, &kid_begins, &rests, &kid_rests]), [4]);
    assert_eq!(ends(&[&begins, &spawns, &rests, &kid_begins, &kid_rests]), [4]);
    assert_eq!(ends(&[&begins, &kid_begins, &kid_rests, &spawns, &rests]), [4]);
    assert_eq!(ends(&[&begins, &spawns, &rests, &kid_fails]), [3]);
}

#[test]
fn a_message_waits_until_the_answer_before_it_is_in_the_conversation() {
    let (mut driver, mut out) = (AppServer { thread: "main".into(), ..AppServer::default() }, Out::default());
    driver.hear(&json!({"method": "turn/started", "params": {"threadId": "main", "turn": {"id": "1"}}}), &mut out);
    let params = json!({"threadId": "main", "questions": [{"id": "colour", "question": "Which colour?"}]});
    driver.hear(&json!({"id": 7, "method": requests::QUESTION, "params": params}), &mut out);
    driver.answer("7", &Answer::Chosen(vec![vec!["Blue".into()]]), &mut out);
    driver.say("first", "Hello", &mut out);
    driver.say("second", "Again", &mut out);
    let mut sent_after = |method, thread| {
        driver.hear(&json!({"method": method, "params": {"threadId": thread}}), &mut out);
        out.lines.iter().filter_map(|line| line["params"].some_text("clientUserMessageId")).collect::<Vec<_>>()
    };
    assert!(sent_after("serverRequest/resolved", "main").is_empty());
    assert!(sent_after("thread/tokenUsage/updated", "kid").is_empty());
    assert_eq!(sent_after("thread/tokenUsage/updated", "main"), ["first", "second"]);
}
