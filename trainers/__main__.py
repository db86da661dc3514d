"""`python -m trainers RUN_FOLDER`, as `inkmill.launch` starts it."""

import sys

from cluster import entry
from inkmill import storage
from inkmill.engine.folder import RunFolder
from inkmill.places import place
from inkmill.runs.job import Job

if __name__ == "__main__":
    folder = RunFolder(place(sys.argv[1]))
    with entry.driver(lambda: storage.write(folder.stop)) as driver:
        from trainers.driver import fit

        job = Job.read(folder)
        hardware = driver.connect(least_cpus=job.resources.workers[0])
        fit(folder, job.resources.share_out(hardware, job.config), driver.tell, driver.stop)
