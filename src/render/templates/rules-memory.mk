
# The number of jobs of $(1) MiB each that fit in memory, and at least one.
jobs_within = $(shell awk '/^MemTotal:/ { n = int($$2 / 1024 / $(1)); print (n < 1 ? 1 : n) }' /proc/meminfo | \
	{ read -r fit; echo $$((fit < $(JOBS) ? fit : $(JOBS))); })
