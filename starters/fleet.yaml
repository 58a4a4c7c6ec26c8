# Link a server named build-1 that lets you manage it, or copy this folder and change `host`. Then, in a git repository:
#   rig up fleet
#   rig send dev-lead@fleet "Make the test suite pass on Linux"
# `rig merge pull` brings what has landed into your repository.
version: "0.2"
name: fleet
summary: A lead and three workers on a server, in a clone of your repository. They work on while your laptop is closed.
host: build-1
culture_file: culture.md
# Add `check: "npm test"`, or whatever tests the project, to run it on each merged result.
merge: { into: HEAD, approve: dev-lead@fleet }
pods:
  - id: dev
    members:
      - id: lead
        runtime: claude-code
        role: You lead three workers. An item for their pool, dev-worker@fleet, goes to one that is free, on any host.
        startup: { files: [{ path: roles/lead.md }] }
      - id: worker
        runtime: claude-code
        replicas: 3
        host: [build-1] # list more hosts to spread the workers over them
        worktree: true
        role: You carry out items from dev-lead@fleet.
        startup: { files: [{ path: roles/worker.md }] }
    edges:
      - { kind: delegates_to, from: lead, to: worker }
