"""What only AMQP has, before a real RabbitMQ: logins, exchanges, private queues and replies."""

import json

import pytest
from pamqp import encode as fields
from pamqp.commands import Basic, Connection, Exchange, Queue, Tx

from support.amqp import PROTOCOL_HEADER, publish
from support.amqp_site import EVERYTHING
from support.certificates import Authority
from support.manifests import access_filter, connection_policy, messaging_policy
from support.processes import eventually
from support.stomp_site import queue_policy
from support.tokens import Issuer, key_set
from support.ways_in import listener

OK, DENIED, NOT_FOUND = 200, 403, 404
KEEP = access_filter("keep", "Contains", "keep", onReject="Drop")


def private(client):
    return client.ok(Queue.Declare()).queue


def bind(queue, exchange, key):
    return Queue.Bind(queue=queue, exchange=exchange, routing_key=key)


def test_a_token_is_the_login_and_ends_it(amqp, q):
    issuer = Issuer()
    amqp.gateway.add_secret(f"keys-{q}", **{"jwks.json": key_set(issuer)})
    amqp.gateway.add_secret(f"own-{q}", username="guest", password="guest")
    amqp.gateway.add_secret(f"stale-{q}", username="gateway", password="old")
    policy, tokens = queue_policy("own", "${UserID}"), {"jwt": [issuer.entry(secretName=f"keys-{q}")]}
    amqp.serve(policy, authentication=tokens, broker={"credentialsSecretName": f"own-{q}"})
    amqp.direct.client().fill(q)
    client = amqp.client("app", "", issuer.token(q, lasts=2))
    assert [client.code(publish(name)) for name in (q, "other")] == [OK, DENIED]
    assert "token has expired" in client.read().reply_text
    assert [amqp.dial().log_in("app", "guest", word).reply_code for word in ("guest", Issuer().token())] == [DENIED] * 2

    amqp.serve(policy, authentication=tokens, broker={"credentialsSecretName": f"stale-{q}"})
    assert amqp.dial().log_in("app", "", issuer.token(q)).reply_text == "CONNECTION_FORCED - the broker is unavailable"
    eventually(lambda: f"stale-{q}" in amqp.gateway.output(), "the Secret's name in the log")


def test_a_certificate_is_the_login_over_tls(amqp, q, tmp_path):
    authority = Authority(tmp_path)
    amqp.gateway.add_secret(f"tls-{q}", **authority.issue("gateway").secret, **authority.secret)
    tls = {"secretName": f"tls-{q}", "clientCertificate": "Optional", "clientCASecretName": f"tls-{q}"}
    amqp.serve(queue_policy("own", "${CommonName}"), tls=tls).direct.client().fill(q)
    client = amqp.dial(tls=authority.client(authority.issue(q)))
    assert client.log_in(mechanism="EXTERNAL").name == "Connection.OpenOk" and "EXTERNAL" in client.greeting.mechanisms
    client.open_channel()
    assert [client.code(publish(q, user_id=user)) for user in (None, "guest")] == [OK, DENIED]
    assert amqp.dial(tls=authority.client()).log_in(mechanism="EXTERNAL").reply_code == DENIED


def test_amqplain_names_the_user_too(amqp):
    client = amqp.serve(connection_policy(clients={"userIDs": ["guest"]})).dial()
    response = fields.field_table({"LOGIN": "guest", "PASSWORD": "guest"})[4:].decode()
    client.call(PROTOCOL_HEADER)
    assert client.call(Connection.StartOk({}, "AMQPLAIN", response)).name == "Connection.Tune"


def test_an_exchange_pattern_holds_with_its_variables_and_exceptions(amqp, q):
    own = messaging_policy("own", "#", "Publish", exchange=f"{q}-${{UserID}}")
    wide = messaging_policy("wide", "a", "Publish", exchange="amq.*", exceptExchanges=["amq.direct"])
    client = amqp.serve(own, wide).client()
    amqp.direct.client().ok(Exchange.Declare(exchange=f"{q}-guest"))
    allowed, denied = [f"{q}-guest", "amq.fanout"], [f"{q}-ana", "amq.direct", "amq.rabbitmq.trace", ""]
    assert [client.code(publish("a", exchange=name)) for name in allowed + denied] == [OK] * 2 + [DENIED] * 4
    assert client.code(publish("", exchange=f"{q}-guest")) == OK


def test_a_key_narrows_configure_only_where_the_exchange_goes_by_keys(amqp, q):
    keys = messaging_policy("keys", "eu/*", "Configure", exchange=f"{q}-*")
    client, direct = amqp.serve(keys, queue_policy("queue", q, ["Configure"])).client().fill(q), amqp.direct.client()
    kinds = ["direct", "topic", "fanout", "headers"]
    for kind in kinds:
        direct.ok(Exchange.Declare(exchange=f"{q}-{kind}", exchange_type=kind, durable=True))
    assert [client.code(bind(q, f"{q}-{kind}", "eu.fr")) for kind in [*kinds, "none"]] == [OK] * 2 + [DENIED] * 3
    assert direct.code(Exchange.Declare(exchange=f"{q}-none", passive=True)) == NOT_FOUND
    lead = {"x-dead-letter-exchange": f"{q}-fanout", "x-dead-letter-routing-key": "eu.fr"}
    assert client.code(Queue.Declare(queue=q, durable=True, arguments=lead)) == DENIED


def test_nothing_is_routed_from_or_to_an_exception_or_the_gateways_own_destinations(amqp, q):
    topics = messaging_policy("topics", "#", "Configure", except_=["hr/*/pay"])
    client = amqp.serve(
        topics, EVERYTHING[0], queue_policy("dead", "dead", ["Configure"]), deadLetter={"queue": "dead"}
    ).client()
    keys = {"a.#": OK, "hr.x": OK, "hr.#": DENIED, "*.x.pay": DENIED, "sluicegate.*": DENIED, "#.x": DENIED}
    assert {key: client.fill(q).code(bind(q, "amq.topic", key)) for key in keys} == keys
    lead = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
    assert client.code(Queue.Declare(queue=f"{q}-2", durable=True, arguments=lead)) == DENIED


def test_a_name_is_private_no_longer_once_its_queue_has_gone(amqp, q):
    client, direct = amqp.serve(queue_policy("name", q, ["Configure"])).client(), amqp.direct.client()
    client.ok(Queue.Declare(queue=q, exclusive=True, auto_delete=True))
    assert client.code(publish(q)) == OK
    client.ok(Basic.Consume(queue=q, consumer_tag="c"))
    client.ok(Basic.Cancel("c"))
    eventually(lambda: direct.code(Queue.Declare(queue=q, passive=True)) == NOT_FOUND, "the queue being deleted")
    direct.fill(q, "secret")
    assert [client.code(each) for each in (Basic.Get(queue=q), publish(q), Basic.Consume(queue=q))] == [DENIED] * 3
    assert (client.held, direct.drain(q)) == ([], ["secret"])


def test_a_passive_declare_makes_no_queue_private_and_no_policy_reaches_the_brokers_own(amqp, q):
    client, direct = amqp.serve(queue_policy("all", "*", ["Send"])).client(), amqp.direct.client().fill(q, "secret")
    assert [client.code(Queue.Declare(queue=q, passive=passive, exclusive=True)) for passive in (True, False)] == [
        OK
    ] * 2
    assert [client.code(Basic.Get(queue=name)) for name in (q, "")] == [DENIED, NOT_FOUND]
    names = [direct.ok(Queue.Declare(exclusive=True)).queue, "mqtt-subscription-aqos1", "stomp-subscription-a"]
    assert [client.code(publish(name)) for name in names] == [DENIED] * 3


def test_a_reply_address_serves_whoever_was_sent_it(amqp, q):
    amqp.serve(queue_policy("jobs", q), KEEP, filters=["keep"]).direct.client().fill(q)
    asker, server = amqp.client(), amqp.client()
    inbox = private(asker)
    assert [asker.code(publish(q, reply_to=name)) for name in (inbox, "payroll", private(server))] == [
        OK,
        DENIED,
        DENIED,
    ]
    assert server.code(publish(inbox)) == DENIED
    assert server.call(Basic.Get(queue=q, no_ack=True)).properties.reply_to == inbox
    assert [server.code(publish(inbox, text)) for text in ("drop", "keep it")] == [OK, OK]
    assert asker.drain(inbox) == ["keep it"]


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_in_a_transaction_dropped_messages_take_no_prefetch(amqp, q, kind):
    client, direct = (
        amqp.serve(queue_policy("p", q, filters=["keep"]), KEEP).client(confirms=False),
        amqp.direct.client(),
    )
    direct.ok(Queue.Declare(queue=q, durable=True, arguments={"x-queue-type": kind}))
    for text in ("drop", "drop", "keep 1", "drop", "drop", "keep 2"):
        assert direct.code(publish(q, text)) == OK
    client.ok(Tx.Select())
    client.send(publish(q, "keep undone")).ok(Basic.Qos(prefetch_count=1))
    client.ok(Basic.Consume(queue=q))
    assert client.texts(1) == ["keep 1"]
    client.send(Basic.Ack(1)).ok(Tx.Rollback())
    client.send(Basic.Ack(1)).ok(Tx.Commit())
    assert client.texts(1) == ["keep 2"]
    client.leave()
    assert eventually(lambda: direct.drain(q), "the message coming back") == ["keep 2"]


def test_stomp_reaches_an_exchange_under_the_same_policies(amqp, site, q):
    stomp = listener("stomp", "STOMP", port=site.gateway.port)
    amqp.serve(messaging_policy("p", "eu/*", exchange=q), listeners=[stomp])
    direct = amqp.direct.client()
    direct.ok(Exchange.Declare(exchange=q, exchange_type="fanout"))
    reader = site.client().subscribe(f"/exchange/{q}/eu.fr")
    for key in ("us.ny", ""):
        assert direct.code(publish(key, key, exchange=q)) == OK
    site.client().send(f"/exchange/{q}/eu.de", "end")
    assert reader.texts_before("end") == []
    refused = site.client()
    refused.write("SEND", {"destination": f"/exchange/{q}/us.ny"})
    assert f"no policy grants Publish on this topic of exchange {q}" in refused.read().text


@pytest.mark.parametrize("mode", ["Enforce", "Audit"])
def test_the_console_explains_a_refusal_by_its_exchange(amqp, q, mode):
    def console(route):
        return json.loads(amqp.gateway.get(f"/console/{route}")[1])

    amqp.serve(messaging_policy("p", q, "Publish"), mode=mode).client().code(publish(q, exchange="amq.direct"))
    line = console("activity")["refusals"][-1]
    assert (line["destination"], line["exchange"], line["virtualHost"]) == (q, "amq.direct", "/")
    steps = console(f"refusal?sequence={line['sequence']}")["steps"]
    assert [step["result"] for step in steps if step["name"] == "p"] == ["missed"]
