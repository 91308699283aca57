"""Hosting on Ray. `node`, `deployments` and `replica` import Ray, so they come only after `guards`."""
