// The rater's answers, persisted in localStorage after every change.
class Progress {
  constructor(storageKey, onStorageError) {
    this.storageKey = storageKey;
    this.onStorageError = onStorageError;
    this.load();
  }

  static createState() {
    const suffix = crypto.getRandomValues(new Uint32Array(1))[0].toString(16);
    return { rater: `rater-${suffix}`, history: [], customClasses: [] };
  }

  load() {
    try {
      this.state = JSON.parse(localStorage.getItem(this.storageKey)) ?? Progress.createState();
    } catch {
      this.state = Progress.createState();
      this.onStorageError();
    }
  }

  store() {
    try {
      localStorage.setItem(this.storageKey, JSON.stringify(this.state));
    } catch {
      this.onStorageError();
    }
  }

  // A Map from clip index to its latest label, or to null for a skipped clip. The latest answer is last.
  getAnswers() {
    const answers = new Map();
    for (const { index, label } of this.state.history) {
      answers.delete(index);
      answers.set(index, label);
    }
    return answers;
  }

  addAnswer(index, label, isNewClass) {
    this.state.history.push({ index, label, isNewClass });
    if (isNewClass) this.state.customClasses.push(label);
    this.store();
  }

  // Returns the clip's index. A class that the answer introduced is removed, so a typo can be undone.
  undoAnswer() {
    const { index, isNewClass } = this.state.history.pop();
    if (isNewClass) this.state.customClasses.pop();
    this.store();
    return index;
  }

  reset() {
    this.state = Progress.createState();
    this.store();
  }
}
