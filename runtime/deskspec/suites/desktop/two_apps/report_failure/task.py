"""Find the one job that failed in a folder of logs, and file a ticket for it."""

from dataclasses import dataclass, field, replace

from numpy.random import Generator
from starlette.requests import Request
from starlette.responses import Response

from deskspec.client import Client
from deskspec.suites.desktop.actor import Actor
from deskspec.suites.desktop.grading import (
    Fingerprints,
    Saved,
    grader,
    require,
    shown,
)
from deskspec.suites.desktop.made_up import number, pick, sample
from deskspec.suites.desktop.preparing import open_site, put_files
from deskspec.suites.desktop.website import Website, read_form
from deskspec.tasks import TaskClient

FOLDER = "Documents/jobs"
SERVERS = ("alder", "birch", "larch", "maple", "rowan")
FORM = """
<form method="post">
<label>Job number<input name="job" autocomplete="off" required></label>
<label>Server<select name="server" required><option></option>
{% for each in servers %}<option>{{ each }}</option>{% endfor %}</select></label>
<label>Error code<input name="code" autocomplete="off" required></label>
<label>Notes (optional)<textarea name="notes"></textarea></label>
<button>File ticket</button></form>
"""


@dataclass(frozen=True)
class Goal:
    """The ticket to file, one for a job that recovered, and the tickets that the site has taken."""

    ticket: dict[str, str]
    recovered: dict[str, str]
    files: Fingerprints
    tickets: list[dict[str, str]] = field(default_factory=list, compare=False)


def help_desk(tickets: list[dict[str, str]]) -> Website:
    site = Website("Help desk", {"Report a failed job": "/"})

    @site.get("/")
    async def form(request: Request) -> Response:
        return site.page("Report a failed job", FORM, servers=SERVERS)

    @site.post("/")
    async def file(request: Request) -> Response:
        tickets.append(await read_form(request))
        return site.redirect("/", f"Ticket {len(tickets)} is filed.")

    return site


def setup(desktop: TaskClient, rng: Generator) -> Goal:
    jobs = [
        {"job": str(job), "server": pick(rng, SERVERS), "code": f"E{number(rng, 100, 999)}"}
        for job in sample(rng, range(1000, 9999), 40)
    ]
    logs = {}
    for index, job in enumerate(jobs):
        lines = [f"job {job['job']} started on {job['server']}", f"copied {number(rng, 200, 9000)} files"]
        if index < 6:
            lines += [f"error {job['code']} while writing the index", "trying again"]
        lines.append(f"finished with status {'ok' if index else 'failed'}")
        logs[f"{FOLDER}/{job['job']}.log"] = "\n".join(lines) + "\n"
    goal = Goal(jobs[0], jobs[1], put_files(desktop, logs))
    open_site(desktop, help_desk(goal.tickets))
    return goal


def prompt(goal: Goal) -> str:
    return (
        f"~/{FOLDER} has the logs of last night's jobs. Several met an error, but only one failed in the end. Find it "
        "with the terminal, and file one ticket for it on the help desk's site, which is open in the browser, with its "
        "number, its server and its error code, such as E042. Leave the logs as they are."
    )


@grader
def grade(desktop: Client, goal: Goal) -> str:
    require(len(goal.tickets) == 1, f"{len(goal.tickets)} tickets were filed, and there should be one.")
    for key, wanted in goal.ticket.items():
        found = goal.tickets[0].get(key, "")
        require(found.lower() == wanted.lower(), f"The ticket's {key} is {shown(found)}, and should be {wanted}.")
    Saved(desktop).require_kept(goal.files)
    return f"One ticket reports job {goal.ticket['job']}."


def solve(desktop: Client, goal: Goal) -> None:
    actor = Actor(desktop)
    actor.press("Control+Alt+t")
    actor.type(f"cat $(grep -l 'status failed' {FOLDER}/*)\n")
    actor.switch_to("Chromium")
    actor.fill("Job number", goal.ticket["job"])
    actor.choose("Server", goal.ticket["server"])
    actor.fill("Error code", goal.ticket["code"])
    actor.click("button", "File ticket")


def reports_a_job_that_recovered(desktop: Client, goal: Goal) -> None:
    solve(desktop, replace(goal, ticket=goal.recovered))


mistakes = [reports_a_job_that_recovered]
