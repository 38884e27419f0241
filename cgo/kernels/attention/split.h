// Which thread attends for which queries, and to which pages. It depends on sizes alone.

#pragma once

#include <span>
#include <vector>

#include "cgo/kernels/attention/scoring.h"
#include "cgo/kernels/table.h"

namespace ndt::kernel {

struct AttentionWork {
  struct Text {
    Range queries;  // their places
    int64_t keys;
  };
  std::span<const Text> texts;
  int64_t groups, group;  // how many sets of heads go through their pages together, and their size
  int64_t features;       // of a key and a value together
  const Scoring& scoring;
  bool cuts_pages;  // Threads may share the pages of the same queries.
};

// Some queries of a text, and the pages that one thread takes them through.
struct AttentionTask {
  int64_t text;
  Range places, heads;
  Range keys;   // all that the queries see, from a page's first
  Range pages;  // counted from that page
  // If other threads take the rest of the pages: which of the shared tasks this is part of.
  int64_t shared = -1;

  int64_t rows() const { return places.size() * heads.size(); }
  int64_t page_count() const { return divide_up(keys.size(), kPageTokens); }
};

// Lays all the work in a line, by texts, groups and blocks of queries, and cuts that into even
// parts. A cut may fall between any two pages of a few queries, or between any two tokens of many.
class AttentionSplit {
 public:
  AttentionSplit(const AttentionWork& work, int64_t most_threads);

  int64_t threads() const { return std::ssize(cuts_) - 1; }
  int64_t task_count(int64_t thread) const;
  AttentionTask task(int64_t thread, int64_t index) const;

  // The first of the tasks that share each set of queries.
  const std::vector<AttentionTask>& shared() const { return shared_; }
  // Whether all the queries that see a page of a group go through it together.
  bool reads_pages_once() const { return reads_pages_once_; }
  int64_t most_rows() const { return line_.most_rows; }
  int64_t task_cycles() const { return line_.cycles / (groups_ * std::ssize(line_.pieces)); }

 private:
  // A block of queries of a text's first group. Each group has the same.
  struct Piece {
    AttentionTask task;
    Range siblings;         // the pieces of its text
    int64_t start, cycles;  // The first is the cycles of the pieces before it, in one group.
    bool by_pages;          // Its units are pages, or else tokens.

    int64_t units() const { return by_pages ? task.pages.size() : task.places.size(); }
  };
  struct Line {
    Line(const AttentionWork& work, int64_t rows);
    // About how long the busiest of some threads takes.
    int64_t busiest(int64_t threads) const { return round_up(cycles / threads, unit_cycles); }

    std::vector<Piece> pieces;
    int64_t cycles, unit_cycles = 1,
                    most_rows = 0;  // in all; and the most in a unit and in a piece
  };
  // Where a thread starts: a piece of a group, counted along the line, and a unit of it.
  struct Cut {
    int64_t whole, unit, shared = -1;
  };

  void add_cut(Cut cut);
  Cut nearest_cut(int64_t cycles) const;
  Piece piece_of(int64_t whole) const;

  const int64_t groups_, group_;
  Line line_;
  std::vector<Cut> cuts_;
  std::vector<AttentionTask> shared_;
  bool reads_pages_once_;
};

}  // namespace ndt::kernel
