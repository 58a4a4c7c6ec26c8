# Start it in a git repository, then give the lead a goal:  rig send dev-lead@team "Move the API to version 2"
version: "0.2"
name: team
summary: A lead splits a goal among three workers, each in a git worktree of its own, and approves what lands.
culture_file: culture.md
# Add `check: "npm test"`, or whatever tests the project, to run it on each merged result.
merge: { into: HEAD, approve: dev-lead@team }
pods:
  - id: dev
    members:
      - id: lead
        runtime: claude-code
        role: You lead three workers. An item for their pool, dev-worker@team, goes to one that is free.
        startup: { files: [{ path: roles/lead.md }] }
      - id: worker
        runtime: claude-code
        replicas: 3
        worktree: true
        role: You carry out items from dev-lead@team.
        startup: { files: [{ path: roles/worker.md }] }
    edges:
      - { kind: delegates_to, from: lead, to: worker }
