// Cutting attention into even parts.

#include "cgo/kernels/attention/split.h"

#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// With so many units of work each, no thread has over a fifth more than the mean.
constexpr int64_t kUnitsForAThread = 5;
constexpr int64_t kTileRows = 6;
// A shared task keeps a row of values for each of its queries and pages. Those of a few queries
// take far less memory than the pages; more queries may have only so many rows.
constexpr int64_t kFewQueries = 8, kMostSharedRows = 2048;

// Reading a key is like two more queries, and its share of the softmax like 32 more features.
int64_t cycles_for(const AttentionTask& task, int64_t features) {
  constexpr int64_t kToStart = 1000;
  return kToStart + (task.rows() + 2) * task.keys.size() * (features + 32) / 32;
}

bool suits_sharing(const AttentionTask& task) {
  const int64_t pages = task.page_count();
  return pages >= task.places.size() &&
         (task.rows() <= kFewQueries || task.rows() * pages <= kMostSharedRows);
}

}  // namespace

AttentionSplit::AttentionSplit(const AttentionWork& work, int64_t most_threads)
    : groups_(work.groups), group_(work.group), line_(work, kMostQueryRows) {
  const int64_t threads = std::clamp<int64_t>(line_.cycles / kCyclesWorthAThread, 1, most_threads);
  const auto is_coarse = [&] {
    return threads > 1 && line_.unit_cycles * kUnitsForAThread * threads > line_.cycles;
  };
  // Fewer queries at a time make smaller units, but read their pages more often.
  for (int64_t rows = line_.most_rows; rows > 1 && is_coarse();) {
    rows = divide_up(rows, 2);
    Line finer(work, rows);
    if (finer.busiest(threads) < line_.busiest(threads)) line_ = std::move(finer);
  }

  reads_pages_once_ = line_.pieces.size() == work.texts.size();
  cuts_.reserve(threads + 1);
  cuts_.push_back({0, 0});
  for (int64_t i = 1; i < threads; ++i) add_cut(nearest_cut(line_.cycles / threads * i));
  add_cut({groups_ * std::ssize(line_.pieces), 0});
}

AttentionSplit::Line::Line(const AttentionWork& work, int64_t rows) {
  const int64_t parts = divide_up(work.group, rows),
                most_tokens = rows / divide_up(work.group, parts);
  pieces.reserve(work.texts.size());
  int64_t start = 0;
  for (int64_t text = 0; text < std::ssize(work.texts); ++text) {
    const auto [queries, keys] = work.texts[text];
    // A last block of a few queries would waste its tiles, so the blocks are made even.
    const int64_t even = divide_up(queries.size(), divide_up(queries.size(), most_tokens));
    const int64_t block = std::min(most_tokens, work.group == 1 ? round_up(even, kTileRows) : even);
    const int64_t first = std::ssize(pieces), count = divide_up(queries.size(), block) * parts;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = queries.begin + i / parts * block;
      const Range places = {place, std::min(queries.end, place + block)};
      AttentionTask task = {text,
                            places,
                            Range{0, work.group}.part(i % parts, parts),
                            work.scoring.seen(places, keys, kPageTokens),
                            {}};
      task.pages = {0, task.page_count()};
      const Piece piece = {task,
                           {first, first + count},
                           start,
                           cycles_for(task, work.features),
                           work.cuts_pages && suits_sharing(task)};
      pieces.push_back(piece);
      start += piece.cycles;
      unit_cycles = std::max(unit_cycles, divide_up(piece.cycles, piece.units()));
      most_rows = std::max(most_rows, task.rows());
    }
  }
  cycles = start * work.groups;
}

void AttentionSplit::add_cut(Cut cut) {
  const Cut last = cuts_.back();
  if (cut.whole == last.whole && cut.unit == last.unit) return;
  if (cut.unit > 0) {
    Piece piece = piece_of(cut.whole);
    if (!piece.by_pages) {
      reads_pages_once_ = false;
    } else if (cut.whole == last.whole && last.unit > 0) {
      cut.shared = last.shared;
    } else {
      cut.shared = std::ssize(shared_);
      piece.task.pages.end = cut.unit;
      shared_.push_back(piece.task);
    }
  }
  cuts_.push_back(cut);
}

AttentionSplit::Cut AttentionSplit::nearest_cut(int64_t cycles) const {
  const std::vector<Piece>& pieces = line_.pieces;
  const auto piece_at = [&](int64_t start) {
    return std::ranges::upper_bound(pieces, start, {}, &Piece::start) - pieces.begin() - 1;
  };
  const Range siblings = pieces[piece_at(cycles / groups_)].siblings;
  const Piece &first = pieces[siblings.begin], &last = pieces[siblings.end - 1];
  const int64_t into_text = cycles - first.start * groups_;
  const int64_t group_cycles = last.start + last.cycles - first.start;
  const int64_t at = first.start + into_text % group_cycles, index = piece_at(at);
  const Piece& piece = pieces[index];
  const int64_t whole = siblings.begin * groups_ + into_text / group_cycles * siblings.size() +
                        index - siblings.begin;
  const int64_t unit = ((at - piece.start) * piece.units() + piece.cycles / 2) / piece.cycles;
  return unit == piece.units() ? Cut{whole + 1, 0} : Cut{whole, unit};
}

AttentionSplit::Piece AttentionSplit::piece_of(int64_t whole) const {
  const Range siblings = line_.pieces[whole / groups_].siblings;
  const int64_t into_text = whole - siblings.begin * groups_;
  const int64_t first_head = into_text / siblings.size() * group_;
  Piece piece = line_.pieces[siblings.begin + into_text % siblings.size()];
  piece.task.heads.begin += first_head;
  piece.task.heads.end += first_head;
  return piece;
}

int64_t AttentionSplit::task_count(int64_t thread) const {
  const Cut &from = cuts_[thread], &to = cuts_[thread + 1];
  return to.whole - from.whole + (to.unit > 0);
}

AttentionTask AttentionSplit::task(int64_t thread, int64_t index) const {
  const Cut &from = cuts_[thread], &to = cuts_[thread + 1];
  Piece piece = piece_of(from.whole + index);
  Range& units = piece.by_pages ? piece.task.pages : piece.task.places;
  if (from.whole + index == to.whole) {
    units.end = units.begin + to.unit;
    piece.task.shared = to.shared;
  }
  if (index == 0 && from.unit > 0) {
    units.begin += from.unit;
    piece.task.shared = from.shared;
  }
  return piece.task;
}

}  // namespace ndt::kernel
