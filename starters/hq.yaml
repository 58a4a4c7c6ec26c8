# Link the two hosts with `rig host add`, clone the repository on both, and start the other half too:
#   rig up outpost --host HOST --cwd FOLDER
# Then give the lead a goal:  rig send dev-lead@hq "Make the test suite pass on Linux"
version: "0.2"
name: hq
summary: The near half of a team across two hosts. A lead and a reviewer, whose workers are the rig "outpost".
culture_file: culture.md
startup: { files: [{ path: roles/two-hosts.md }] }
# Add `check: "npm test"`, or whatever tests the project, to run it on each merged result.
merge: { into: HEAD, approve: dev-reviewer@hq }
pods:
  - id: dev
    members:
      - id: lead
        runtime: claude-code
        role: >-
          You lead two workers on another host, whose pool is dev-worker@outpost.
          dev-reviewer@hq approves each of their changes before it lands.
        startup: { files: [{ path: roles/lead.md }] }
      - id: reviewer
        runtime: claude-code
        role: You approve the changes in the merge queue, or send them back. You share the lead's folder.
        startup: { files: [{ path: roles/reviewer.md }] }
    edges:
      - { kind: delegates_to, from: lead, to: reviewer }
