import asyncio

from sluicegate.server import timers


def test_timers_that_share_a_step_are_still_cancelled_and_fail_one_by_one(monkeypatch):
    monkeypatch.setattr(timers, "_LONG_SECONDS", 0)

    async def main():
        loop, ran, errors, done = asyncio.get_running_loop(), [], [], asyncio.Event()
        loop.set_exception_handler(lambda _, details: errors.append(type(details["exception"])))
        later = timers.Timers(loop).later
        later(0.01, lambda: ran.append("cancelled before")).cancel()
        later(0.01, lambda: 1 / 0)
        later(0.01, lambda: last.cancel())
        later(0.01, lambda: ran.append("kept"))
        last = later(0.01, lambda: ran.append("cancelled meanwhile"))
        later(0.1, done.set)
        await done.wait()
        return ran, errors

    assert asyncio.run(main()) == (["kept"], [ZeroDivisionError])
