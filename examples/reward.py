"""A reward of your own: right and brief, with a bonus for agreeing with the other view.

samesight train data.jsonl --model M --reward-command "python3 examples/reward.py" --out run
"""

import json
import os
import signal
import sys
from typing import Any

Reply = dict[str, Any]


def agreement(reply: Reply, replies: list[Reply]) -> float:
    """The share of the other view's replies to this question that give the same answer."""
    others = [
        other["answer"]
        for other in replies
        if other["question_index"] == reply["question_index"] and other["view"] != reply["view"]
    ]
    return others.count(reply["answer"]) / len(others) if others and reply["answer"] is not None else 0.0


def reward(reply: Reply, replies: list[Reply]) -> float:
    return bool(reply["correct"]) + 0.5 * agreement(reply, replies) - 0.01 * len(reply["response"].split())


def main() -> None:
    # Slurm signals every process of a job, and the run needs one more step's rewards before it saves.
    if os.name == "posix":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    for line in sys.stdin.buffer:
        # The line's "record" holds the questions, the text view and the image's path.
        replies = json.loads(line)["replies"]
        print(json.dumps([reward(reply, replies) for reply in replies]), flush=True)


if __name__ == "__main__":
    main()
