"""The gateway's routes, plans and the services' tasks, run by the test itself with no server.

Nothing happens between calls, so a test chooses exactly how work interleaves with requests.
"""

import importlib

import sqlalchemy as sa
from celery import current_app
from fastapi.testclient import TestClient

from footpath.client import Client
from footpath.gateway.access.keys import create_key
from footpath.gateway.analysis.rescoring import start_rescorings
from footpath.gateway.app import PLANS, create_app
from footpath.gateway.jobs.advancing import advance
from footpath.gateway.jobs.stages import JobState, NotYet
from footpath.gateway.migrations.upgrade import open_database
from footpath.gateway.stays.progress import start_catch_ups
from footpath.gateway.upkeep.chores import flush_all_pushes
from footpath.shared.errors import FootpathError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import KeyRequest
from footpath.shared.settings import Settings
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.services import SERVICES
from footpath.shared.tasks.work import ACTIVE, Work


def open_runtime(folder, **settings):
    settings = Settings(data_dir=folder, **settings)
    return Runtime(settings, open_database(settings))


class InProcess:
    def __init__(self, folder, **settings):
        for service in SERVICES:
            importlib.import_module(f"footpath.{service.replace('-', '_')}.tasks")
        self.runtime = open_runtime(folder, **settings)
        self.database = self.runtime.database
        key = create_key(self.database, KeyRequest(scope="admin")).key
        self.client = Client("http://127.0.0.1", key)
        self.client.http = TestClient(create_app(self.runtime), headers=self.client.http.headers)
        self.tasks_run = []

    def venue(self, name="larch", **settings):
        venue = self.client.venue(name)
        venue.configure({"timezone": "UTC", **settings})
        return venue

    def step(self):
        """Take each job through one stage, and return whether anything happened."""
        for chore in (flush_all_pushes, start_catch_ups, start_rescorings):
            chore(self.runtime)
        plans, moved = {plan.kind: plan for plan in PLANS}, False
        active = jobs.select().where(jobs.c.status.in_(ACTIVE)).order_by(jobs.c.id)
        for (job_id,) in self.database.all(active.with_only_columns(jobs.c.id)):
            if job := self.database.first(active.filter_by(id=job_id)):
                self._run_tasks(job)
                try:
                    advance(JobState(self.runtime, job), plans[job.kind], attempt=1)
                    moved = True
                except NotYet:
                    pass
        return moved

    def _run_tasks(self, job):
        for task in self.database.all(tasks.select().filter_by(job_id=job.id, status="pending")):
            self.tasks_run.append(task)
            try:
                work = Work(self.runtime, job, task.shard, task.arguments)
                output = current_app.tasks[task.name].run(work)
                outcome = {"status": "done", "output": output and output.model_dump(mode="json")}
            except FootpathError as error:
                outcome = {"status": "failed", "error": str(error)}
            finished = tasks.update().filter_by(id=task.id)
            self.database.write(finished.values(**outcome, started_at=1, finished_at=1))

    def settle(self):
        while self.step():
            pass
        assert not self.database.first(sa.select(jobs.c.id).where(jobs.c.status.in_(ACTIVE)))

    def analyse(self, venue):
        job = venue.start_job()
        self.settle()
        assert (job := self.client.job(job.id)).status == "succeeded", job.error
        return venue.call("GET", "/results/report.json")
