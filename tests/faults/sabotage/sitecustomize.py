"""Python loads this into every server that has this folder on its PYTHONPATH.

It slows each commit of draws or redemptions. With SABOTAGE=answer-first their answers do not wait for it.
"""

import os
import time
from concurrent.futures import Future
from threading import Thread

from fairdraw.codes.redemption import Redemption
from fairdraw.draws.messages import Draw
from fairdraw.storage import Storage

COMMIT_DELAY_S = 0.1
ANSWERS_FIRST = os.environ["SABOTAGE"] == "answer-first"

real_write = Storage.write


def write(self, work):
    answer = Future()

    def slowed(tx):
        result = work(tx)
        if isinstance(result, list) and any(isinstance(each, (Draw, Redemption)) for each in result):
            if ANSWERS_FIRST and not answer.done():
                answer.set_result(result)
            time.sleep(COMMIT_DELAY_S)
        return result

    def commit():
        try:
            outcome, deliver = real_write(self, slowed), answer.set_result
        except Exception as error:
            outcome, deliver = error, answer.set_exception
        if not answer.done():
            deliver(outcome)

    Thread(target=commit, daemon=True).start()
    return answer.result()


Storage.write = write
