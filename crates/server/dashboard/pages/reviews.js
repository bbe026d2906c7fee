// The list of reviews.

import { get } from "../api.js";
import { h } from "../dom.js";
import { listPage, table } from "../parts/lists.js";

/** @type {Page<{reviews: Review[], next: number | null}>} */
export const reviewsPage = {
  title: () => "Reviews",
  load({ query: { status, team, repository = "", before } }) {
    const isPull = /\/(pulls?|merge_requests)\/\d+/.test(repository);
    return get("reviews", { status, team, before, [isPull ? "pull" : "repository"]: repository });
  },
  view: ({ reviews, next }, scene) =>
    listPage(
      scene,
      {
        title: "Reviews",
        statuses: ["running", "queued", "deferred", "complete", "partial", "failed", "superseded", "cancelled", "skipped"],
        search: ["repository", "A repository's or a pull request's URL"],
        advice: ["Name a repository with ", h("code", {}, "fleet serve --review-repository"), " and point its webhook here."],
      },
      reviews.length > 0 &&
        table(reviews, { Repository: (it) => it.repository, Team: (it) => it.team, Author: (it) => it.pull.author }),
      next,
    ),
};
